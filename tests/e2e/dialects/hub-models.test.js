// The official openai client on real models.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import OpenAI from 'openai';
import { miniLm, smolLm2 } from '../../support/hub-models.js';
import { Server } from '../../support/server.js';

test('SmolLM2 completes and chats, and MiniLM, once added, embeds', async (context) => {
  const [writer, embedder] = [smolLm2(), miniLm()];
  if (writer.skip ?? embedder.skip) return context.skip(writer.skip ?? embedder.skip);
  const server = await Server.ready({ models: [writer.path] });
  context.after(() => server.stop());
  const client = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'any', maxRetries: 0 });
  const greedy = { model: '', temperature: 0, max_tokens: 24 };

  const completion = await client.completions.create({ ...greedy, prompt: 'def fibonacci(n):' });
  assert.match(completion.choices[0].text, /^\n +\S[^]*(if n|Fibonacci)/);

  const messages = [{ role: 'user', content: 'What is the capital of France?' }];
  const pieces = [];
  for await (const frame of await client.chat.completions.create({ ...greedy, messages, stream: true })) {
    pieces.push(frame.choices[0].delta.content);
  }
  assert.match(pieces.join(''), /Paris/);

  const added = await server.cli('model', 'add', embedder.path, '--wait');
  assert.equal(added.code, 0, added.stderr);
  const input = ['sort a list of numbers', 'put an array of integers in order', 'the cat sleeps in the sun'];
  const [sort, order, cat] = (await client.embeddings.create({ model: '', input })).data.map((row) => row.embedding);
  const cosine = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
  assert.equal(sort.length, 384);
  assert.ok(cosine(sort, order) > 0.5 && cosine(sort, cat) < 0.2);
});
