// `make bench`: node bench/run.js MODELS_FOLDER [SECTION...]. docs/performance.md gives the method.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { granite } from '../tests/support/hub-models.js';
import { measureBeside } from './beside.js';
import { measureChores } from './chores.js';
import { measureEdits } from './edits.js';
import { measureFairness } from './fairness.js';
import { measureFeatures } from './features.js';
import { measureHumanEval } from './humaneval.js';
import { measureGrowth, measureIndex } from './index.js';
import { measureLimits } from './limits.js';
import { benchCheckpoint, benchModel } from './models.js';
import { measureOverhead } from './overhead.js';
import { markdownTable } from './report.js';
import { measureRetrieval } from './retrieval.js';
import { measureScale } from './scale.js';
import { THREADS } from './servers.js';
import { measureTeam } from './team.js';
import { measureThroughput } from './throughput.js';
import { measureTuning } from './tuning.js';
import { measureTurns } from './turns.js';
import { measureCrowd, measureTechniques, measureTyping } from './typing.js';
import { measureKeystrokes, vllmStarters } from './vllm.js';
import { measureWatchdog } from './watchdog.js';

const [folder, ...wanted] = process.argv.slice(2);
const model = path.resolve(process.env.MODEL || benchModel(folder, 'smol-fim'));
const manyLines = process.env.SOURCES || '/usr/local/go/src';

/** Python's standard library, which smol-fim's adapter has not seen. */
function inputs() {
  const script = 'import sysconfig; print(sysconfig.get_path("stdlib"), end="")';
  return { model, sources: process.env.SOURCES || execFileSync('python3', ['-c', script], { encoding: 'utf8' }) };
}

/** @param {string} type */
async function measureShape(type) {
  const file = benchModel(folder, 'coder-1.5b-shape').replace(/q8_0(?=\.gguf$)/, type);
  if (fs.existsSync(file)) return measureThroughput(file, { short: 3, long: 1 });
  console.log(`Not run: there is no ${file}. llama-quantize --allow-requantize makes it of the Q8_0 file.`);
  return [];
}

/**
 * @param {string} name
 * @param {(given: import('./typing.js').Inputs) => Promise<import('./report.js').Row[]>} measure
 */
async function withVllm(name, measure) {
  if (process.env.VLLM) return measure({ ...inputs(), model: benchCheckpoint(folder, name) });
  console.log('Not run: set VLLM to a `vllm` program, such as the one that `kennel engine install vllm` gets.');
  return [];
}

/** @type {Record<string, () => Promise<import('./report.js').Row[]>>} */
const sections = {
  overhead: () => measureOverhead(model),
  beside: () => measureBeside(model),
  limits: () => measureLimits(model),
  watchdog: measureWatchdog,
  scale: measureScale,
  throughput: () => measureThroughput(model, { short: 3, long: 1 }),
  typing: async () => [...await measureTyping(inputs(), 'infill'), ...await measureTyping(inputs(), 'raw')],
  features: async () => {
    const real = process.env.MODEL ? model : granite().path;
    return [...await measureFeatures({ ...inputs(), model: real }), ...await measureChores(real, manyLines)];
  },
  edits: () => measureEdits(inputs()),
  turns: () => measureTurns(model, process.env.RECORDING),
  crowd: () => measureCrowd(inputs()),
  team: () => measureTeam(inputs(), 'cpu'),
  fairness: () => measureFairness(model),
  techniques: () => measureTechniques(inputs(), Number(process.env.EPISODES || 6)),
  humaneval: () => measureHumanEval(model, process.env.HUMANEVAL),
  tuning: () => measureTuning(inputs()),
  retrieval: () => {
    const [episodes, seed] = [Number(process.env.EPISODES || 12), Number(process.env.SEED || 4)];
    return measureRetrieval(inputs(), { episodes, seed });
  },
  index: () => measureIndex(manyLines),
  growth: () => measureGrowth([2_000, 20_000, 200_000]),
  q8_0: () => measureShape('q8_0'),
  q4_k_m: () => measureShape('q4_k_m'),
};
const byDefault = Object.keys(sections);
for (const size of ['1.5b', '7b']) {
  sections[`gpu-${size}`] = () => measureTeam({ ...inputs(), model: benchModel(folder, `grown-${size}`) }, 'gpu');
  sections[`vllm-${size}`] = () => withVllm(`grown-${size}`, (given) => measureTeam(given, 'gpu', vllmStarters));
}
sections['vllm-keystrokes'] = () => withVllm('smol-fim', measureKeystrokes);

const unknown = wanted.find((name) => !Object.hasOwn(sections, name));
if (unknown) throw new Error(`there is no section "${unknown}"; choose from ${Object.keys(sections).join(', ')}`);
if (!process.env.LLAMA_SERVER && !process.env.OLLAMA) {
  console.log('Kennel runs alone. Set LLAMA_SERVER and OLLAMA to a command or a URL to compare it with them.');
}
console.log(`${os.cpus()[0].model}, ${THREADS} threads. A cell lists every run.`);
for (const name of wanted.length > 0 ? wanted : byDefault) {
  console.log(`\n### ${name}\n`);
  console.log(markdownTable(await sections[name]()));
}
