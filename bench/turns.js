// Replays agents' recorded requests for several people in turns, through a worker that is killed on the way.
import fs from 'node:fs';
import { startKennel } from './servers.js';

const PEOPLE = Number(process.env.PEOPLE || 3);

/**
 * @param {string} model a GGUF that calls tools, with a context that holds the conversation
 * @param {string | undefined} file one agent's requests, with a line of `{"route", "body"}` for each
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureTurns(model, file) {
  if (!file) {
    console.log('Not run: set RECORDING to a file of an agent\'s requests.');
    return [];
  }
  const requests = fs.readFileSync(file, 'utf8').trim().split('\n').map((line) => JSON.parse(line));
  const { server, stop } = await startKennel({ model, context: 65536 });
  const keys = [];
  for (let i = 0; i < PEOPLE; i++) keys.push((await server.admin('POST', '/keys', { name: `agent${i}` })).body.key);
  const totals = async () => (await server.admin('GET', '/usage?by=model')).body.usage[0]
    ?? { prompt_tokens: 0, cached_tokens: 0 };
  const rows = [];
  for (const [turn, { route, body }] of requests.entries()) {
    const isLast = turn === requests.length - 1;
    if (isLast) {
      const [{ pid }] = (await server.status()).models;
      process.kill(pid, 'SIGKILL');
      const isBack = (/** @type {any} */ { models: [own] }) => own.phase === 'serving' && own.pid !== pid;
      await server.untilStatus('another worker', isBack);
    }
    const [before, began] = [await totals(), performance.now()];
    for (const key of keys) {
      const limit = { [route.endsWith('responses') ? 'max_output_tokens' : 'max_tokens']: 1 };
      const { status, text } = await server.post(route, { ...body, model: 'bench', stream: true, ...limit }, { key });
      if (status !== 200) throw new Error(text);
    }
    const [ms, after] = [(performance.now() - began) / PEOPLE, await totals()];
    const [sent, cached] = ['prompt_tokens', 'cached_tokens'].map((key) => (after[key] - before[key]) / PEOPLE);
    const runs = { 'Tokens sent': [sent], 'Tokens read': [sent - cached], ms: [ms] };
    rows.push({ measure: `turn ${turn + 1}${isLast ? ', after the worker was killed' : ''}`, runs });
  }
  await stop();
  return rows;
}
