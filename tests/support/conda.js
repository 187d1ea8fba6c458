// Other people's programs, for tests that point them at Kennel.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { root, run } from './server.js';

/**
 * `{ programs }`, the path of each of `names`: on PATH, or else from conda-forge's `packages`, fetched once into a
 * cache folder called `label`. Outside CI, `{ skip }` if that fails.
 */
export async function condaPrograms(label, packages, names) {
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache');
  const prefix = path.join(cache, 'kennel/conda', label);
  const folders = [...process.env.PATH.split(path.delimiter), path.join(prefix, 'bin')];
  const find = (name) => folders.map((folder) => path.join(folder, name)).find((file) => fs.existsSync(file));
  if (names.every(find)) return { programs: names.map(find) };

  const args = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages];
  const { stderr } = await run(path.join(root, 'scripts/conda'), args, { env: process.env });
  if (names.every(find)) return { programs: names.map(find) };
  const reason = `${label} could not be fetched from conda-forge: ${stderr.trim().slice(-400)}`;
  if (process.env.CI) throw new Error(reason);
  return { skip: reason };
}
