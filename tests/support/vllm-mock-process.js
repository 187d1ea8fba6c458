// `vllm serve` as far as Kennel can tell, after the source of vLLM 0.32.0. Its orders are read again and again:
//   hold: stay at half of the weights.   fail: the cause to give up with, for the next `starts` starts or for all.
//   writes: the token ids that it would write freely.   stall: never answer a prompt that starts with these ids.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [folder, , weights, ...flags] = process.argv.slice(2);
const orders = () => JSON.parse(fs.readFileSync(path.join(folder, 'orders.json'), 'utf8'));
const notes = path.join(folder, 'notes.jsonl');
const note = (kind, more) => fs.appendFileSync(notes, `${JSON.stringify({ kind, ...more })}\n`);
const words = flags.flatMap((flag) => flag.split('='));
const flag = (name) => words[words.indexOf(name) + 1];
const log = (text) => console.log(`(EngineCore pid=1) INFO 01-02 10:00:00 [core.py:1] ${text}`);

const core = spawn('sleep', ['1000'], { stdio: 'ignore' });
note('start', { weights, words, env: process.env, core: core.pid });
log('Initializing a V1 LLM engine (v0.32.0)');
process.stderr.write('\rLoading safetensors checkpoint shards:  50% Completed | 1/2 [00:01<00:01]\r');
for (const began = Date.now(); orders().hold; await sleep(20)) while (Date.now() - began < 30);
const { fail, starts = Infinity } = orders();
if (fail && fs.readFileSync(notes, 'utf8').split('"kind":"start"').length - 1 <= starts) {
  log(`Traceback (most recent call last):\n  File "core.py", line 1\n${fail}`);
  console.log('RuntimeError: Engine core initialization failed. See root cause above.');
  process.exit(1);
}

let isDead = false;
core.on('exit', () => {
  isDead = true;
  setTimeout(() => process.exit(0), 100);
});

async function complete(body, reply) {
  const send = (event) => reply.write(`data: ${JSON.stringify(event)}\n\n`);
  const { writes = [], stall } = orders();
  note('completion', body);
  reply.on('close', () => reply.writableEnded || note('hang-up'));
  reply.writeHead(200, { 'content-type': 'text/event-stream' });
  const stalls = () => stall?.every((id, i) => body.prompt[i] === id) && orders().stall && !reply.destroyed;
  while (stalls() && !isDead) await sleep(20);
  if (isDead) return reply.end('data: {"error":{"message":"EngineCore encountered an issue.","code":500}}\n\n');
  for (let i = 0; i < body.max_tokens && !reply.destroyed; i++) {
    const id = body.allowed_token_ids?.[0] ?? writes[i] ?? 'a'.charCodeAt(0);
    const reason = body.stop_token_ids?.includes(id) ? 'stop' : i + 1 === body.max_tokens ? 'length' : null;
    send({ choices: [{ index: 0, text: '', token_ids: [id], finish_reason: reason }] });
    if (reason) break;
    await sleep(1);
  }
  return reply.end('data: [DONE]\n\n');
}

http.createServer(async (request, reply) => {
  if (request.url === '/health') return reply.writeHead(isDead ? 503 : 200).end();
  if (request.headers.authorization !== `Bearer ${process.env.VLLM_API_KEY}`) return reply.writeHead(401).end();
  const body = await json(request);
  if (request.url === '/v1/completions') return complete(body, reply);
  note(request.url, body);
  return reply.end('Success');
}).listen(flag('--uds'));
