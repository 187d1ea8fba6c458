// How many completions the web process passes, between scripted hosts and editors that cost little themselves.
import { runCrowd } from '../tests/support/crowd.js';

const CROWD = { hosts: 100, streams: 2000, users: 500, rounds: 3, round_ms: 2000 };

/** @returns {Promise<import('./report.js').Row[]>} */
export async function measureScale() {
  const rows = [];
  for (const tokens of (process.env.TOKENS ?? '1,4').split(',').map(Number)) {
    const { rounds, peakBytes } = await runCrowd({ ...CROWD, tokens });
    const each = (/** @type {string} */ figure) => rounds.map((round) => round[figure]);
    const figures = {
      'completions a second': each('per_second'),
      'web process\'s CPU a completion, µs': each('web_cpu_us'),
      'load generator\'s CPU a completion, µs': each('load_cpu_us'),
      'slowest completion, ms': each('slowest_ms'),
      'web process\'s peak RSS, MB': [peakBytes / 1e6],
    };
    for (const [measure, runs] of Object.entries(figures)) {
      rows.push({ measure: `${tokens}-piece streams: ${measure}`, runs: { Kennel: runs } });
    }
  }
  return rows;
}
