// A real vLLM on the CPU, beside Kennel's own worker with the same weights. Its starts are slow, so there are three.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, describe, test } from 'node:test';
import { functionTool } from '../../support/chat-models.js';
import { importAdapter, loraFile } from '../../support/lora.js';
import { sanitized, Server, tempDir } from '../../support/server.js';
import { realVllm, vllmModel } from '../../support/vllm.js';
import { add, assertOk, chat, complete, eventsOf, isAlive, modelOf, named, untilPhase } from '../fleet/helpers.js';

const START_MS = 600_000;
const { program, skip } = sanitized ? { skip: 'the mock covers the same code under the sanitizers' } : await realVllm();

describe('a real vLLM', { skip }, () => {
  const starve = path.join(tempDir(), 'starve');
  const details = new Set();
  let server;

  const untilServing = (probe) => server.untilStatus('vLLM to serve', ({ models }) => {
    const model = named(models, 'fast');
    assert.notEqual(model.phase, 'failed', model.error);
    details.add(model.detail);
    return model.phase === 'serving' && probe(model);
  }, START_MS);
  const both = (ask) => Promise.all(['fast', 'own'].map(ask));

  before(async () => {
    const wrapper = path.join(tempDir(), 'vllm');
    const greed = `if rm '${starve}' 2>/dev/null; then set -- "$@" --kv-cache-memory-bytes=${2 ** 50}; fi`;
    fs.writeFileSync(wrapper, `#!/bin/sh\n${greed}\nexec '${program}' "$@"\n`, { mode: 0o755 });
    const env = { KENNEL_THREADS: '1', KENNEL_VLLM: wrapper, KENNEL_VLLM_FLAGS: '--dtype float32' };
    server = await Server.start({ env: { ...env, TORCH_COMPILE_DISABLE: '1', PYTHONDONTWRITEBYTECODE: '' } });
    await add(server, vllmModel('fast'), { engine: 'vllm' });
    await add(server, `${vllmModel('own')}:F32`, { name: 'own' });
    await untilServing(() => true);
    await untilPhase(server, 'own', 'serving');
  });
  after(() => server?.stop());

  test('its start has phases, and it writes what the own worker does', async () => {
    assert.ok([...details].filter((detail) => /^vLLM is/.test(detail)).length >= 3, [...details].join());
    const [fast, own] = await both((model) => assertOk(complete(server, model, { max_tokens: 8 })));
    assert.deepEqual([fast.choices, fast.usage.completion_tokens], [own.choices, 8]);
    const { choices: [scored] } = await assertOk(complete(server, 'fast', { logprobs: 2 }));
    assert.equal(scored.logprobs.tokens.length, 4);
  });

  test('it heals a prompt that ends inside a token, as the own worker does', async () => {
    let compared = 0;
    for (const prompt of ['def f():\n    retur', 'x = "a\\', 'print(', 'café = caf', 'if x:\n    ']) {
      const [fast, own] = await both((model) => assertOk(complete(server, model, { prompt, suffix: '\ny = 1\n' })));
      // Random weights also write bytes that are no text, which vLLM's grammar keeps out.
      const [valid] = own.choices[0].text.split('\uFFFD');
      assert.equal(fast.choices[0].text.slice(0, valid.length), valid, prompt);
      assert.equal(fast.usage.prompt_tokens, own.usage.prompt_tokens);
      compared += valid.length;
    }
    assert.ok(compared >= 10, `${compared}`);
  });

  test('it calls a tool within its schema, though the model knows none', async () => {
    const parameters = { type: 'object', properties: { unit: { enum: ['celsius', 'kelvin'] } }, required: ['unit'] };
    const tools = [functionTool('weather', { ...parameters, additionalProperties: false })];
    const body = { tools, tool_choice: 'required', parallel_tool_calls: false, temperature: 0, max_tokens: 200 };
    const { choices: [{ message, finish_reason: reason }] } = await assertOk(chat(server, 'fast', body));
    assert.deepEqual([reason, message.tool_calls[0].function.name], ['tool_calls', 'weather']);
    assert.match(JSON.parse(message.tool_calls[0].function.arguments).unit, /^(celsius|kelvin)$/);
  });

  test('it loads an adapter while it runs, and scores with it as the own worker does', async () => {
    const file = loraFile({ strength: 0.5, metadata: { 'adapter.lora.alpha': 8 } });
    await both((model) => importAdapter(server, model, `for-${model}`, file));
    const line = { prefix: 'def f():\n', suffix: '\n', path: 'a.py', line: '    return value + 1' };
    const losses = (adapter) => both(async (model) =>
      (await assertOk(server.post('/infengine-v1/score-line', { ...line, model: `${model}:${adapter(model)}` },
        { key: server.token('worker') }))).loss);
    const [base, adapted] = [await losses(() => 'base'), await losses((model) => `for-${model}`)];
    const told = JSON.stringify({ base, adapted });
    assert.ok(Math.abs(base[0] - base[1]) < 0.1 && Math.abs(adapted[0] - adapted[1]) < 0.1, told);
    assert.ok(Math.abs(base[0] - adapted[0]) > 0.5, told);
  });

  test('killed, it leaves no process; starved, it steps down; and then it serves again', async () => {
    const { engine_pid: pid, used_bytes: used, planned_bytes: planned } = await modelOf(server, 'fast');
    const childrenOf = (parent) => fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name) && isAlive(name)
      && fs.readFileSync(`/proc/${name}/stat`, 'utf8').match(/\) \S (\d+)/)[1] === `${parent}`);
    const family = childrenOf(pid).flatMap((child) => [child, ...childrenOf(child)]);
    assert.ok(family.length > 0 && used > 0 && used < planned, `${family}: ${used} of ${planned}`);
    fs.writeFileSync(starve, '');
    process.kill(pid, 'SIGKILL');
    await untilServing((model) => model.engine_pid !== pid);
    assert.deepEqual(family.filter(isAlive), []);
    assert.match((await eventsOf(server, 'crashed'))[0].message, /its vLLM was ended by signal 9/);
    const [{ message }] = await eventsOf(server, 'out_of_memory');
    assert.match(message, /free at the last report and .* planned.*Available memory on node.*stepped down/);
    await assertOk(complete(server, 'fast:for-fast'));
  });
});
