// Replies, whole and streamed, type-checked against the declarations of the official SDKs.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { root, sseEvents } from '../../support/server.js';
import { says, Stage } from './stage.js';
import { readsTwoFiles, runsOutInCall } from './tool-scripts.js';

const messages = [{ role: 'user', content: 'Compare them' }];
const turns = [says('Hi'), readsTwoFiles, runsOutInCall];

/** Route, body, scripts, the reply's type, and the type of a stream's events. */
const requests = [
  ['/v1/completions', { prompt: 'a' }, [says('Hi')], 'OpenAI.Completion'],
  ['/v1/embeddings', { input: 'a' }, [says()], 'OpenAI.CreateEmbeddingResponse'],
  ['/v1/chat/completions', { messages }, turns, 'OpenAI.ChatCompletion', 'OpenAI.ChatCompletionChunk'],
  ['/v1/responses', { input: 'a' }, turns, 'OpenAI.Responses.Response', 'OpenAI.Responses.ResponseStreamEvent'],
  ['/v1/responses/input_tokens', { input: 'a' }, [says()], 'OpenAI.Responses.InputTokenCountResponse'],
  ['/v1/messages', { messages, thinking: { type: 'enabled' } }, turns, 'Anthropic.Message',
    'Anthropic.RawMessageStreamEvent'],
  ['/v1/messages/count_tokens', { messages }, [says()], 'Anthropic.MessageTokensCount'],
];

/** Gives what the compiler says against each `[type, value]`. Members beyond the type's are allowed. */
function typeErrors(samples) {
  const file = path.join(root, 'replies.ts');
  // The SDK computes a response's output_text itself.
  const asSeen = (_, value) => value?.object === 'response' ? { ...value, output_text: '' } : value;
  const text = `import OpenAI from 'openai'; import Anthropic from '@anthropic-ai/sdk';
    declare function fits<T>(): <U extends T>(value: U) => void;
    ${samples.map(([type, value]) => `fits<${type}>()(${JSON.stringify(value, asSeen)});`).join('\n')}`;
  const options = { strict: true, module: ts.ModuleKind.NodeNext, types: [], lib: ['lib.es2022.d.ts'] };
  const host = ts.createCompilerHost(options), { readFile } = host;
  host.readFile = (name) => name === file ? text : readFile(name);
  const program = ts.createProgram([file], options, host);
  return program.getSemanticDiagnostics(program.getSourceFile(file))
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n').split('\n').at(-1));
}

test('every reply has all that the SDKs\' types require', async (t) => {
  const stage = await Stage.start();
  t.after(() => stage.stop());
  const models = async (headers) => (await stage.server.call('/v1/models', { headers })).body.data;
  const samples = [
    ['OpenAI.Model[]', await models()],
    ['Anthropic.ModelInfo[]', await models({ 'anthropic-version': '2023-06-01' })],
    ['OpenAI.Model', { id: 'a', object: 'model', created: 0 }],
  ];
  for (const [route, body, scripts, whole, event] of requests) {
    for (const script of scripts) {
      samples.push([whole, (await stage.ask(route, body, script)).body]);
      const events = event ? sseEvents((await stage.ask(route, { ...body, stream: true }, script)).text) : [];
      const told = events.filter((value) => typeof value === 'object' && !['ping', 'keepalive'].includes(value.type));
      samples.push(...told.map((value) => [event, value]));
    }
  }
  const [control, ...errors] = new Set(typeErrors(samples));
  assert.match(control, /'owned_by' is missing/);
  assert.deepEqual(errors, []);
});
