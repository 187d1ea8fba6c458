// Ollama's own command-line client, for tests that point it at Kennel.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { root, run } from './server.js';

const VERSION = '0.24.0';
const PACKAGE = `ollama=${VERSION}=cpu*`;

/** `{ program }`: the one on PATH, or else conda-forge's, fetched once. Outside CI, `{ skip }` if that fails. */
export async function ollamaCli() {
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache');
  const prefix = path.join(cache, 'kennel/conda', `ollama-${VERSION}`);
  const folders = [...process.env.PATH.split(path.delimiter), path.join(prefix, 'bin')];
  const find = () => folders.map((folder) => path.join(folder, 'ollama')).find((file) => fs.existsSync(file));
  if (find()) return { program: find() };

  const args = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', PACKAGE];
  const { stderr } = await run(path.join(root, 'scripts/conda'), args, { env: process.env });
  if (find()) return { program: find() };
  const reason = `the Ollama CLI could not be fetched from conda-forge: ${stderr.trim().slice(-400)}`;
  if (process.env.CI) throw new Error(reason);
  return { skip: reason };
}
