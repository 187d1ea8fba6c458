// Tokens a second, reading a prompt and writing a reply, with drafting off.
import path from 'node:path';
import { noRuns } from './report.js';
import { freshWords, generate } from './requests.js';
import { withContenders } from './servers.js';

const REPLY_TOKENS = 64;
// Random weights write broken UTF-8, which llama-server answers with a 500. This token is a plain word.
const PLAIN_TEXT = { logit_bias: [[260, 100]] };

/**
 * Prefill is timed by the client, to the first token. Decode is timed by the server, whose first token is left out
 * because it comes from the prefill.
 * @param {string} model a GGUF
 * @param {{ short: number, long: number }} rounds how often a prompt of 512 tokens is sent, and one of 4,096
 * @returns {Promise<import('./report.js').Row[]>}
 */
export function measureThroughput(model, rounds) {
  return withContenders({ model, context: 8192, env: { KENNEL_DRAFT: '0' } }, async (contenders) => {
    const [short, long, decode] = [noRuns(contenders), noRuns(contenders), noRuns(contenders)];
    for (const contender of contenders) await generate(contender, freshWords(32), 4, PLAIN_TEXT);
    for (let round = 0; round < rounds.short; round++) {
      for (const contender of contenders) {
        const run = await generate(contender, freshWords(512), REPLY_TOKENS, PLAIN_TEXT);
        short[contender.label].push(1000 * run.promptTokens / (run.ms - run.decodeMs));
        decode[contender.label].push(1000 * (run.tokens - 1) / run.decodeMs);
      }
    }
    for (let round = 0; round < rounds.long; round++) {
      for (const contender of contenders) {
        const run = await generate(contender, freshWords(4096), 1, PLAIN_TEXT);
        long[contender.label].push(1000 * run.promptTokens / run.ms);
      }
    }
    const name = path.basename(model, '.gguf');
    return [
      { measure: `${name}: prefill of 512, tokens/s`, runs: short, better: 'higher' },
      { measure: `${name}: prefill of 4,096, tokens/s`, runs: long, better: 'higher' },
      { measure: `${name}: decode, tokens/s`, runs: decode, better: 'higher' },
    ];
  });
}
