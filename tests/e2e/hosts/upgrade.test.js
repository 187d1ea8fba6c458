// What a release stored on a worker host opens whole.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { readJson, Server } from '../../support/server.js';
import { unpackFixture } from '../../support/stored-data.js';
import { serves, untilHost } from '../../support/worker-host.js';
import { join } from './helpers.js';

test('a host of 0.1.0 joins again by its stored name and token, and serves from the model that it has', async (t) => {
  const { data, facts: { key } } = unpackFixture('0.1.0-schema-9');
  const hostData = path.join(data, '../host');
  const copiedAt = () => fs.statSync(path.join(hostData, 'models/tiny/model.gguf')).mtimeMs;
  const before = copiedAt();
  const server = await Server.start({ data, args: ['--no-local-models', '--offline'] });
  t.after(() => server.stop());
  // The only edit: a host gives its token to no other address, and the server's port is new.
  const settings = path.join(hostData, 'join.json');
  fs.writeFileSync(settings, JSON.stringify({ ...readJson(settings), url: server.url }));
  join(t, undefined, undefined, { data: hostData, token: undefined });
  await untilHost(server, 'rack-1', serves);
  const request = { model: 'tiny:finished', prompt: 'def ', max_tokens: 1 };
  assert.equal((await server.post('/v1/completions', request, { key })).body.model, 'tiny:finished');
  assert.equal(copiedAt(), before);
});
