// Tiny models in each chat format. Their weights are random, so any order in a reply is the grammar's work.
import assert from 'node:assert/strict';
import path from 'node:path';
import { readJson, root, tinyModel } from './server.js';

const { models } = readJson(path.join(root, 'tests/fixtures/chat/rendered.json'));
const names = {
  qwen25: 'qwen2_5',
  qwen3: 'qwen3',
  coder: 'qwen3_coder',
  llama3: 'llama3_1',
};

export const chatFormats = Object.keys(names);

export function chatModel(format, ...flags) {
  return tinyModel(format, '--template', models[names[format]].cues, ...flags);
}

export const functionTool = (name, parameters) => ({ type: 'function', function: { name, parameters } });

/** A `logit_bias` from texts that are one token each. */
export async function biases(server, weights) {
  const entries = await Promise.all(Object.entries(weights).map(async ([content, weight]) => {
    const { tokens } = (await server.post('/tokenize', { content, parse_special: true })).body;
    assert.equal(tokens.length, 1, content);
    return [tokens[0], weight];
  }));
  return Object.fromEntries(entries);
}
