// The benchmark's crowd, smaller: it asserts on answers, and not on speed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runCrowd } from '../../support/crowd.js';

test('20 hosts share 400 streams, and every answer is whole', async () => {
  const { rounds } = await runCrowd({ hosts: 20, streams: 400, users: 40, tokens: 3, rounds: 1, round_ms: 500 });
  assert.deepEqual(rounds.map(({ wrong, hosts_used: used }) => [wrong, used]), [[0, 20]]);
});
