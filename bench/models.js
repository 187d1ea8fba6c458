// The models of models/README.md, each written when it is first needed.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { root } from '../tests/support/server.js';

/** @type {import('node:child_process').ExecFileSyncOptions} */
const TO_STDERR = { stdio: ['ignore', 2, 2] };

/**
 * PYTHON names an interpreter that has numpy and gguf. Without it they are installed into the folder.
 * @param {string} folder
 */
function python(folder) {
  if (process.env.PYTHON) return process.env.PYTHON;
  const home = path.join(folder, 'python');
  execFileSync('python3', ['-m', 'venv', home], TO_STDERR);
  execFileSync(path.join(home, 'bin/pip'), ['install', '--quiet', 'numpy', 'gguf'], TO_STDERR);
  return path.join(home, 'bin/python');
}

/**
 * @param {string} folder
 * @param {string} name "smol-fim", "coder-1.5b-shape", "grown-1.5b" or "grown-7b"
 * @returns {string} the GGUF
 */
export function benchModel(folder, name) {
  const file = path.resolve(folder, `${name}-q8_0.gguf`);
  if (fs.existsSync(file)) return file;
  const [script, ...args] = name.startsWith('grown-')
    ? ['grow_model.py', benchModel(folder, 'smol-fim'), name.slice('grown-'.length), file]
    : ['make_models.py', folder, ...name === 'smol-fim' ? [] : ['--shapes']];
  execFileSync(python(folder), [path.join(root, 'bench/models', script), ...args], TO_STDERR);
  return file;
}

/**
 * @param {string} folder
 * @param {string} name "smol-fim", "grown-1.5b" or "grown-7b"
 * @returns {string} the same weights as a folder of safetensors
 */
export function benchCheckpoint(folder, name) {
  const out = path.resolve(folder, `${name}-bf16`);
  if (fs.existsSync(path.join(out, 'config.json'))) return out;
  const args = [benchModel(folder, name), path.join(folder, 'smol-fim'), out];
  execFileSync(python(folder), [path.join(root, 'bench/models/unpack_model.py'), ...args], TO_STDERR);
  return out;
}
