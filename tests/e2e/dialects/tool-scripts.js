// What the tests of tool calls share: one tool, and scripted replies that use it.
import assert from 'node:assert/strict';
import { USAGE } from './stage.js';

export const SCHEMA = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] };
export const TOOL = { name: 'read', description: 'Reads a file', parameters: SCHEMA };
/** TOOL as it reaches a worker. */
export const TASK_TOOL = { ...TOOL, parameters: JSON.stringify(SCHEMA) };

/** A script that sends these results, and finishes for `reason`. */
export const sends = (results, reason = 'tool_calls', text = undefined) => (task, send) => send(
  { type: 'accepted', usage: USAGE },
  ...results,
  { type: 'finish', reason, text },
  { type: 'done', usage: { ...USAGE, completion_tokens: 9, reasoning_tokens: 2 } },
);

/** Reasoning, text and two parallel calls, the first of them in pieces. */
export const readsTwoFiles = sends([
  { type: 'reasoning', text: 'Both ' },
  { type: 'reasoning', text: 'matter.' },
  { type: 'text', text: 'Looking.' },
  { type: 'call', call: 0, name: 'read', text: '' },
  { type: 'call', call: 0, text: '{"path":' },
  { type: 'call', call: 0, text: '"a.c"}' },
  { type: 'call', call: 1, name: 'read', text: '{"path":"é.c"}' },
]);

export const runsOutInCall = sends([{ type: 'call', call: 0, name: 'read', text: '{"path":"a' }], 'length');

export const overflows = (task, send) =>
  send({ type: 'error', code: 'context_length_exceeded', message: 'too long', tokens: 9000, max_tokens: 8191 });

/** The task that follows readsTwoFiles must hold that turn as the model wrote it, and then both results. */
export function assertRoundTrip(task, ids) {
  assert.equal(new Set(ids).size, 2);
  const [question, turn, ...results] = task.messages.filter(({ role }) => role !== 'system');
  assert.deepEqual(question, { role: 'user', content: 'Compare them' });
  assert.deepEqual(turn, {
    role: 'assistant',
    content: 'Looking.',
    reasoning: 'Both matter.',
    calls: [
      { id: ids[0], name: 'read', arguments: '{"path":"a.c"}' },
      { id: ids[1], name: 'read', arguments: '{"path":"é.c"}' },
    ],
  });
  assert.deepEqual(results, ids.map((id, i) => ({ role: 'tool', content: `file ${i}`, tool_call_id: id })));
  assert.deepEqual(task.tools, [TASK_TOOL]);
}

/** The events of a stream, less its keep-alives. Each must be named by its type. */
export function namedEvents(text, keepAlive) {
  const events = text.trimEnd().split('\n\n').map((block) => {
    const [, name, data] = block.match(/^event: (.+)\ndata: (.+)$/);
    const event = JSON.parse(data);
    assert.equal(event.type, name);
    return event;
  });
  return events.filter(({ type }) => type !== keepAlive);
}

/** Streams a request whose worker accepts it, and says nothing more until the stream has shown `marker`. */
export async function streamUntil(stage, route, body, marker) {
  stage.script = (task, send) => send({ type: 'accepted', usage: USAGE });
  const count = stage.worker.requests.length;
  const reply = await stage.server.fetch(route, { body: { ...body, stream: true } });
  let [text, answered] = ['', false];
  for await (const bytes of reply.body) {
    text += Buffer.from(bytes);
    if (answered || !text.includes(marker) || stage.worker.requests.length === count) continue;
    answered = true;
    stage.worker.requests.at(-1).text('late');
    stage.worker.requests.at(-1).finish();
  }
  return text;
}
