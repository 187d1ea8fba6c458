// Questions that nobody wrote for a benchmark: a repository's commit subjects, and its docstrings.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

/** @typedef {{ kind: string, text: string, files: string[] }} Question */

const EACH_KIND = 100;
const MIN_WORDS = 5;
const MAX_CHANGED_FILES = 4;
const CODE = /\.(py|go|js|ts)$/;
const ASIDE = /(^|\/)(tests?|_?examples?|docs?|dist|sandbox)\/|_test\.go$|\.(spec|test|d)\.[jt]s$/;
/** Subjects that say nothing of what the code does. */
const CHORE = /\b(bump|release|version|typos?|lint\w*|format\w*|merge|revert|spelling|grammar)\b/i;

/** Each matches a documented function, with the groups `doc` and `name`. */
const DOCUMENTED = {
  '.py': /def (?<name>\w+)\((?:(?!\bdef |""")[^])*?:\n(?<doc> +r?"""[^]*?"""\n)/dg,
  '.go': /(?<doc>(?:^\/\/.*\n)+)func (?:\(.*?\) )?(?<name>\w+)/dgm,
  '.js': /(?<doc>^ *\/\*\*(?:(?!\*\/)[^])*\*\/\n)(?:export |default |async |function |const | )*(?<name>\w+) ?[(=]/dgm,
};

const isCode = (/** @type {string} */ file) => CODE.test(file) && !ASIDE.test(file);
const isLongEnough = (/** @type {string} */ text) => text.split(/\s+/).length >= MIN_WORDS;
const git = (/** @type {string} */ folder, /** @type {string[]} */ ...args) =>
  execFileSync('git', ['-C', folder, ...args], { encoding: 'utf8', maxBuffer: 1 << 28 });

/**
 * The latest small commits. A right answer is a file of code that one changed, and that is still there.
 * @param {string} folder
 * @returns {Question[]}
 */
export function commitQuestions(folder) {
  const commits = git(folder, 'log', '--no-merges', '--no-renames', '--name-only', '--format=%x00%s').split('\0');
  return commits.flatMap((commit) => {
    const [subject, ...changed] = commit.split('\n').filter(Boolean);
    const files = changed.filter((file) => isCode(file) && fs.existsSync(path.join(folder, file)));
    const text = subject?.replace(/\(#\d+\)/g, '').trim();
    const isFit = files.length > 0 && changed.length <= MAX_CHANGED_FILES && isLongEnough(text) && !CHORE.test(text);
    return isFit ? [{ kind: 'commits', text, files }] : [];
  }).slice(0, EACH_KIND);
}

/**
 * @param {string} doc
 * @param {string} name
 */
function firstParagraph(doc, name) {
  const prose = doc.replace(/r?"""|^ *(\/\*\*|\*\/|\*|\/\/)|\*\/$/gm, '').trim().split(/\n\s*(?:\n|@|:\w)/)[0];
  return prose.startsWith('@') ? '' : prose.replace(new RegExp(`\\b${name}\\b`, 'g'), '').replace(/\s+/g, ' ').trim();
}

/**
 * Takes the docstrings of some functions out of the files, and asks each one's first paragraph, less the name.
 * @param {string} folder
 * @returns {Question[]}
 */
export function stripDocstrings(folder) {
  const all = git(folder, 'ls-files').split('\n').filter(isCode).flatMap((file) => {
    const pattern = DOCUMENTED[/** @type {'.py'} */ (path.extname(file))];
    const matches = pattern ? [...fs.readFileSync(path.join(folder, file), 'utf8').matchAll(pattern)] : [];
    return matches.map(({ groups = {}, indices }) =>
      ({ file, text: firstParagraph(groups.doc, groups.name), span: indices?.groups?.doc ?? [0, 0] }));
  });
  const lot = (/** @type {{ text: string }} */ { text }) => createHash('sha1').update(text).digest('hex');
  const chosen = all.filter(({ text }) => isLongEnough(text) && all.filter((other) => other.text === text).length === 1)
    .sort((a, b) => lot(a).localeCompare(lot(b))).slice(0, EACH_KIND);
  for (const { file, span: [start, end] } of [...chosen].sort((a, b) => b.span[0] - a.span[0])) {
    const text = fs.readFileSync(path.join(folder, file), 'utf8');
    fs.writeFileSync(path.join(folder, file), text.slice(0, start) + text.slice(end));
  }
  return chosen.map(({ file, text }) => ({ kind: 'docstrings', text, files: [file] }));
}
