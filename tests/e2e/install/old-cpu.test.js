// The real worker on CPUs that QEMU emulates.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sanitized, Server, tinyModel } from '../../support/server.js';
import { inferUnder } from '../fleet/helpers.js';

const skip = (process.arch !== 'x64' && 'the CPUs are x86-64') || (sanitized && 'ASan cannot run under QEMU');

async function serveOn(context, cpu) {
  const jobs = inferUnder(['qemu-x86_64', '-cpu', cpu]);
  const server = await Server.start({ jobs, args: ['--threads', '1'] });
  context.after(() => server.stop());
  await server.cli('model', 'add', tinyModel(), '--context', '256', '--wait');
  return server.post('/v1/completions', { prompt: 'a', max_tokens: 2 });
}

test('Docker: portability. A CPU with no AVX serves', { skip }, async (t) => {
  assert.equal((await serveOn(t, 'qemu64')).body.usage.completion_tokens, 2);
});

test('Docker: portability. A CPU that the engine cannot use gets a sentence', { skip }, async (t) => {
  const { status, body } = await serveOn(t, 'qemu64,-pni');
  assert.equal(status, 503);
  assert.match(body.error.message, /needs an instruction that this CPU does not have.*LLAMA_PREFIX/);
});
