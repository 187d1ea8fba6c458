// LoRA adapters for the tiny model, good and bad, written as GGUF.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { tempDir } from './server.js';

const ALIGNMENT = 32;
const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const string = (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
const padded = (bytes) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);
const typed = (value) =>
  typeof value === 'string' ? [u32(8), string(value)] : [u32(6), Buffer.from(Float32Array.of(value).buffer)];

function gguf(metadata, tensors) {
  const keys = Object.entries(metadata);
  const header = [Buffer.from('GGUF'), u32(3), u64(tensors.length), u64(keys.length)];
  for (const [key, value] of keys) header.push(string(key), ...typed(value));
  const data = tensors.map(({ values }) => padded(Buffer.from(values.buffer)));
  let offset = 0;
  tensors.forEach(({ name, shape }, i) => {
    header.push(string(name), u32(shape.length), ...shape.map(u64), u32(0), u64(offset));
    offset += data[i].length;
  });
  return Buffer.concat([padded(Buffer.concat(header)), ...data]);
}

/**
 * Writes an adapter of seeded noise as large as `strength`, and gives its path. By default it changes the keys and
 * values, so that a cache made without it is wrong with it. `edit` may change the file's bytes.
 */
export function loraFile({ seed = 1, strength = 0.2, rank = 4, width = 64, metadata, edit, ...options } = {}) {
  const { weights = ['blk.0.attn_k', 'blk.0.attn_v', 'blk.1.attn_k', 'blk.1.attn_v'], halves = ['a', 'b'] } = options;
  let state = seed * 7919;
  const noise = () => strength * ((state = (state * 48271) % 2147483647) / 2 ** 30 - 1);
  const tensors = weights.flatMap((weight) =>
    halves.map((half) => {
      const shape = half === 'a' ? [width, rank] : [rank, width / 2];
      const values = Float32Array.from({ length: shape[0] * shape[1] }, noise);
      return { name: `${weight}.weight.lora_${half}`, shape, values };
    }),
  );
  const kind = { 'general.type': 'adapter', 'general.architecture': 'llama', 'adapter.type': 'lora' };
  const bytes = gguf({ ...kind, 'adapter.lora.alpha': rank, ...metadata }, tensors);
  const file = path.join(tempDir(), 'mon adaptateur é.gguf');
  fs.writeFileSync(file, edit ? edit(bytes) : bytes);
  return file;
}

/** Imports a file for the model, and gives the adapter as the server describes it. */
export async function importAdapter(server, model, name, file) {
  const reply = await server.admin('POST', '/adapters', { name, model, path: file });
  assert.equal(reply.status, 201, reply.text);
  return reply.body;
}
