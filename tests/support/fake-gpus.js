// NVIDIA GPUs that are not there: kennel-devices reports them, and a scripted worker can "run" on them.
import fs from 'node:fs';
import path from 'node:path';
import { tempDir, tool } from './server.js';

/**
 * A card called GPU-NAME. `more` may hold name, utilization, temperature, processes: [{ pid, used_mib }], and the
 * switches lost, forbidden, unified and mig.
 */
export const fakeGpu = (name, totalMib, more = {}) => ({ uuid: `GPU-${name}`, total_mib: totalMib, ...more });

/**
 * Gives `env`, for the server or for kennel-devices, and `set`, which changes the machine. Its options are
 * `fault` ("crash", "hang", "mismatch" or "unknown") and `cuda: false`, for an engine that cannot drive them.
 */
export function fakeGpus(gpus, options) {
  const file = path.join(tempDir(), 'gpus.json');
  const set = (newGpus, newOptions = {}) => {
    fs.writeFileSync(`${file}.new`, JSON.stringify({ gpus: newGpus, ...newOptions }));
    fs.renameSync(`${file}.new`, file);
  };
  set(gpus, options);
  const folder = tool('fake-nvml');
  const backend = path.join(folder, 'libnvidia-ml.so.1');
  return { env: { LD_LIBRARY_PATH: folder, GGML_BACKEND_PATH: backend, FAKE_NVML_FILE: file }, set };
}
