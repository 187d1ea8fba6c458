// How often a search has a right file among its first five files, and in brackets how often first:
//
//   MODEL=EMBEDDING_MODEL node bench/search/quality.js WORK_FOLDER CLONE...
//
// The folder keeps the vectors for the next run. Without MODEL only words are measured, as of an earlier KENNEL_BUILD.
// WAYS="both reranked" with RERANKER=MODEL measures that model too. QUESTIONS=N asks fewer of each kind.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { Server, until } from '../../tests/support/server.js';
import { succeed } from '../../tests/support/tuning.js';
import { commitQuestions, stripDocstrings } from './questions.js';

const TOP_FILES = 5;
const PASSAGES = 30;
const RERANKED = 15;
const HOUR_MS = 3_600_000;
const [work, ...clones] = process.argv.slice(2).map((folder) => path.resolve(folder));
const { MODEL, RERANKER, QUESTIONS = 100 } = process.env;
const ways = process.env.WAYS?.split(' ') ?? (MODEL ? ['words', 'meaning', 'both'] : ['words']);

/**
 * @param {Server} server
 * @param {string} name
 * @param {string} folder
 */
async function prepare(server, name, folder) {
  const source = async () => JSON.parse(await succeed(server, 'source', 'list', '--json'))
    .find((/** @type {{ name: string }} */ each) => each.name === name);
  await succeed(server, 'source', ...await source() ? ['refresh', name] : ['add', folder], '--wait');
  await until('the vectors', async () => {
    const { vectors } = (await server.admin('GET', `/sources/${name}`)).body;
    if (vectors?.error) throw new Error(vectors.error.message);
    return !MODEL || vectors.state === 'ready' || new Promise((resolve) => setTimeout(resolve, 500));
  }, HOUR_MS);
}

/**
 * @param {Server} server
 * @param {string} query
 * @param {string} source
 * @param {string} way
 * @returns {Promise<string[]>} the files, the best first
 */
async function search(server, query, source, way) {
  const by = way === 'reranked' ? 'both' : way;
  const reply = await server.post('/v1/search', { query, sources: [source], limit: PASSAGES, by });
  if (reply.status !== 200 || (by !== 'words' && !reply.body.by_meaning)) throw new Error(reply.text);
  /** @type {{ path: string, text: string }[]} */
  const passages = reply.body.passages;
  if (way === 'reranked') {
    const documents = passages.slice(0, RERANKED).map((passage) => `${passage.path}\n${passage.text.slice(0, 1200)}`);
    const { results } = (await server.post('/v1/rerank', { query, documents })).body;
    passages.unshift(...results.map((/** @type {{ index: number }} */ { index }) => passages[index]));
  }
  return [...new Set(passages.map((passage) => passage.path))];
}

/**
 * @param {Server} server
 * @param {string} source
 * @param {string} by
 * @param {import('./questions.js').Question[]} questions
 */
async function countHits(server, source, by, questions) {
  let [hits, firsts] = [0, 0];
  for (const { text, files } of questions) {
    const found = await search(server, text, source, by);
    firsts += Number(files.includes(found[0]));
    hits += Number(found.slice(0, TOP_FILES).some((file) => files.includes(file)));
  }
  return `${hits} (${firsts})`;
}

fs.mkdirSync(work, { recursive: true });
const server = await Server.ready({ data: path.join(work, 'data'), models: [MODEL ?? [], RERANKER ?? []].flat() });
try {
  console.log(`| Repository | Questions | ${ways.join(' | ')} |`);
  for (const clone of clones) {
    const name = path.basename(clone);
    const folder = path.join(work, 'stripped', name);
    fs.rmSync(folder, { recursive: true, force: true });
    execFileSync('git', ['clone', '-q', clone, folder]);
    const sets = [commitQuestions(folder), stripDocstrings(folder)].map((all) => all.slice(0, Number(QUESTIONS)))
      .filter((questions) => questions.length > 0);
    await prepare(server, name, folder);
    for (const questions of sets) {
      const hits = [];
      for (const by of ways) hits.push(await countHits(server, name, by, questions));
      console.log(`| ${name} | ${questions.length} ${questions[0].kind} | ${hits.join(' | ')} |`);
    }
  }
} finally {
  await server.stop();
}
