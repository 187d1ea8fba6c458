// How long a short completion takes on an idle server, and while a long chat is being read.
import { noRuns, percentile } from './report.js';
import { chat, freshWords, generate, sampleCompletions } from './requests.js';
import { withContenders } from './servers.js';

const [CHAT_TOKENS, CHATS, IDLE_SAMPLES] = [4000, 2, 20];

/**
 * @param {string} model a GGUF with a chat template
 * @returns {Promise<import('./report.js').Row[]>}
 */
export function measureFairness(model) {
  return withContenders({ model, context: 8192, users: 2 }, async (contenders) => {
    const [idle, busy, counts, chats] = Array.from({ length: 4 }, () => noRuns(contenders));
    for (const contender of contenders) {
      await generate(contender, freshWords(24), 8);
      const unhindered = await sampleCompletions(contender, (count) => count < IDLE_SAMPLES);
      idle[contender.label].push(percentile(unhindered, 0.95));
      for (let round = 0; round < CHATS; round++) {
        let reading = true;
        const read = chat(contender, [freshWords(CHAT_TOKENS)], 1).finally(() => {
          reading = false;
        });
        const times = await sampleCompletions(contender, (count) => reading || count === 0);
        busy[contender.label].push(percentile(times, 0.95));
        counts[contender.label].push(times.length);
        chats[contender.label].push((await read).ms / 1000);
      }
    }
    return [
      { measure: 'a short completion, idle: p95 ms', runs: idle, better: 'lower' },
      { measure: 'the same while a 4,000-token chat is read: p95 ms', runs: busy, better: 'lower' },
      { measure: 'completions answered during that chat', runs: counts },
      { measure: 'the chat itself, s', runs: chats, better: 'lower' },
    ];
  });
}
