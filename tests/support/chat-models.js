// Tiny models in each chat format. Their weights are random, so any order in a reply is the grammar's work.
import assert from 'node:assert/strict';
import path from 'node:path';
import { readJson, root, tinyModel } from './server.js';

const { models } = readJson(path.join(root, 'tests/fixtures/chat/rendered.json'));
const names = {
  qwen25: 'Qwen-Qwen2.5-7B-Instruct',
  qwen3: 'Qwen-Qwen3-0.6B',
  coder: 'Qwen3-Coder',
  llama3: 'meta-llama-Llama-3.1-8B-Instruct',
};

export const chatFormats = Object.keys(names);

export function chatModel(format, ...flags) {
  const cues = `${models[names[format]].cues}${format === 'llama3' ? ' Respond in the format {' : ''}`;
  return tinyModel(format, '--template', cues, ...flags);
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
