// Whether a file parses, in the judgement of its language's own parser.
import { spawnSync } from 'node:child_process';
import path from 'node:path';
import ts from 'typescript';

/**
 * @param {string[]} command
 * @param {string} input
 */
function run([program, ...args], input) {
  const result = spawnSync(program, args, { input, encoding: 'utf8', stdio: ['pipe', 'ignore', 'pipe'] });
  if (result.status === null) throw new Error(`cannot run ${program}, which judges the suggestions: ${result.error}`);
  return result;
}

/**
 * C cannot be parsed without its headers, which are sought beside the file and from the working directory.
 * Errors of meaning, such as an unknown name, do not count, as they do not in the other languages.
 * @param {string} text
 * @param {string} file
 */
function parsesAsC(text, file) {
  const flags = ['-fsyntax-only', '-w', '-ferror-limit=0', '-fdiagnostics-show-category=name', '-D_GNU_SOURCE'];
  const { stderr } = run(['clang', ...flags, '-I.', `-I${path.dirname(file)}`, '-xc', '-'], text);
  return !/error: .*\[(Parse|Lexical or Preprocessor) Issue\]/.test(stderr);
}

/** @type {Record<string, { name: string, parses: (text: string, file: string) => boolean }>} by extension */
export const LANGUAGES = {
  '.py': {
    name: 'Python',
    parses: (text) => run(['python3', '-S', '-c', 'import ast, sys; ast.parse(sys.stdin.read())'], text).status === 0,
  },
  '.go': { name: 'Go', parses: (text) => run(['gofmt', '-e'], text).status === 0 },
  '.ts': {
    name: 'TypeScript',
    parses: (text, file) => ts.createSourceFile(file, text, ts.ScriptTarget.Latest).parseDiagnostics.length === 0,
  },
  '.c': { name: 'C', parses: parsesAsC },
};

/**
 * @param {string} text
 * @param {string} file
 */
export const parses = (text, file) => LANGUAGES[path.extname(file)].parses(text, file);
