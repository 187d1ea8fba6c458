// /v1/rerank with a real cross-encoder, and with an embedding model in its place.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { miniLm, reranker } from '../../support/hub-models.js';
import { Server } from '../../support/server.js';

const models = [reranker(), miniLm()];
const skip = models.find((model) => model.skip)?.skip;
// The example of the model's card, and the logits that the card gives for it.
const query = 'How many people live in Berlin?';
const documents = ['Berlin is well known for its museums.',
  'Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.'];
const LOGITS = [-4.320078, 8.607138];
let server;
before(async () => {
  if (!skip) server = await Server.ready({ models: models.map((model) => model.path) });
});
after(() => server?.stop());

const rerank = (more) => server.post('/v1/rerank', { query, documents, ...more });

test('the reranker is the default, and gives the scores that transformers does', { skip }, async () => {
  const { body } = await rerank();
  assert.deepEqual([body.model, body.results.map((result) => result.index)], ['reranker', [1, 0]]);
  for (const { index, relevance_score: score } of body.results) {
    assert.ok(Math.abs(Math.log(score / (1 - score)) - LOGITS[index]) < 0.15, `${index}: ${score}`);
  }
});

test('an embedding model ranks too, and stays the default for embeddings', { skip }, async () => {
  const objects = documents.map((text) => ({ text }));
  const { body } = await rerank({ model: 'minilm', documents: objects, top_n: 1, return_documents: true });
  assert.deepEqual(body.results.map(({ index, document }) => [index, document]), [[1, objects[1]]]);
  assert.equal((await server.post('/v1/embeddings', { input: 'x' })).body.model, 'minilm');
  assert.match((await server.post('/v1/embeddings', { input: 'x', model: 'reranker' })).body.error.message, /reranks/);
});

test('long texts are cut, empty ones are ranked, and bad input is refused', { skip }, async () => {
  const long = 'word '.repeat(5000);
  assert.equal((await rerank({ query: long, documents: [long, ''] })).body.results.length, 2);
  assert.deepEqual((await rerank({ documents: [] })).body.results, []);
  for (const bad of [{ query: '' }, { documents: [1] }, { documents: Array(1001).fill('x') }, { top_n: 0 }]) {
    assert.equal((await rerank(bad)).status, 400);
  }
});
