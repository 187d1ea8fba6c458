// Converted models against Hugging Face's tokenizers and transformers, whose answers are fixtures.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { corpus, fixture, KINDS, tinyCheckpoint } from '../../support/checkpoint.js';
import { sha256 } from '../../support/hub-mock.js';
import { graniteCheckpoint, miniLmCheckpoint, smolLm2Checkpoint } from '../../support/hub-models.js';
import { pulled } from '../../support/pull.js';
import { run, Server, tempDir, tool } from '../../support/server.js';

const { prompts, models } = fixture('references.json');
const checkpoints = { smollm2: smolLm2Checkpoint(), minilm: miniLmCheckpoint() };
const lines = corpus();
const texts = [...lines, lines.join('\n')];

/** Two tokens whose logits are closer than this may swap by rounding alone. */
const TIE = 0.01;

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const cosine = (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));

async function probe(gguf, request) {
  const file = path.join(tempDir(), 'request.json');
  fs.writeFileSync(file, JSON.stringify(request));
  const { code, stdout, stderr } = await run(tool('model_probe'), [gguf, file]);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

function assertSameTokens(ids, digests) {
  assert.equal(ids.length, 1001);
  const different = texts.filter((_, i) => sha256(ids[i].join(',')).slice(0, 4) !== digests.slice(4 * i, 4 * i + 4));
  assert.deepEqual(
    different.slice(0, 5).map((text) => text.slice(0, 200)),
    [],
    `${different.length} texts differ`,
  );
}

function assertSameGreedy(actual, { greedy, margins }) {
  const step = actual.findIndex((token, i) => token !== greedy[i]);
  if (step < 0 || margins[step] >= TIE) assert.deepEqual(actual, greedy);
}

function similarity(output, expected) {
  if (expected.embedding) return cosine(output.embedding, expected.embedding);
  const stride = output.logits.length / expected.logits.length;
  return cosine(
    expected.logits.map((_, i) => output.logits[i * stride]),
    expected.logits,
  );
}

async function compare(t, name, folder) {
  const expected = models[name];
  const { gguf } = await pulled(`${folder}:F16`);
  const { ids, outputs } = await probe(gguf, {
    tokenize: texts,
    prompts,
    n_greedy: expected.outputs[0].greedy?.length,
  });
  const cosines = expected.outputs.map((reference, i) => similarity(outputs[i], reference));
  t.diagnostic(`lowest cosine ${Math.min(...cosines).toFixed(6)}`);
  assert.ok(
    cosines.every((value) => value >= 0.9999),
    `cosines ${cosines}`,
  );
  for (const [i, reference] of expected.outputs.entries())
    if (reference.greedy) assertSameGreedy(outputs[i].greedy, reference);
  assertSameTokens(ids, expected.tokens);
}

for (const kind of Object.keys(KINDS)) {
  test(`a tiny ${kind} checkpoint gives the tokens and outputs of transformers`, (t) =>
    compare(t, kind, tinyCheckpoint(kind)));
}

for (const [name, { path: folder, skip }] of Object.entries({ ...checkpoints, granite: graniteCheckpoint() })) {
  test(`${name} gives the tokens and outputs of transformers`, { skip }, (t) => compare(t, name, folder));
}

test('Q8_0, the default, stays close to transformers', async () => {
  const { gguf, card } = await pulled(tinyCheckpoint('llama2'));
  assert.equal(card.quantization, 'Q8_0');
  const { outputs } = await probe(gguf, { prompts, n_greedy: 1 });
  for (const [i, reference] of models.llama2.outputs.entries()) assert.ok(similarity(outputs[i], reference) >= 0.995);
});

test(
  'a served folder of safetensors answers as transformers does',
  { skip: checkpoints.smollm2.skip || checkpoints.minilm.skip },
  async (t) => {
    const server = await Server.ready({
      models: Object.values(checkpoints).map(({ path: folder }) => `${folder}:F16`),
    });
    t.after(() => server.stop());
    const [{ text, greedy }] = models.smollm2.outputs;
    const completion = await server.post('/v1/completions', {
      prompt: prompts[0],
      temperature: 0,
      max_tokens: greedy.length,
      exact: true,
    });
    assert.equal(completion.body.choices[0].text, text);
    const { data } = (await server.post('/v1/embeddings', { input: prompts })).body;
    const cosines = models.minilm.outputs.map((reference, i) => similarity(data[i], reference));
    assert.ok(
      cosines.every((value) => value >= 0.9999),
      `cosines ${cosines}`,
    );
  },
);
