// Real models from the hub, downloaded and converted once into the user's cache. Each function gives
// `{ path, skip }`: pass `skip` to the test, and it says why where there is no hub. CI never skips.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { bin, readJson, tempDir } from './server.js';

// Raise the number when conversion's output changes.
const cache = path.join(process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'), 'kennel/test-models-1');
const endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');

const COMMON_FILES = ['config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors'];
const SPARE_TOKENS = {
  '<issue_start>': '<|fim_prefix|>',
  '<issue_comment>': '<|fim_suffix|>',
  '<issue_closed>': '<|fim_middle|>',
  '<repo_name>': '<|repo_name|>',
  '<file_sep>': '<|file_sep|>',
  '<empty_output>': '<|fim_pad|>',
};

/** Under a lock and by rename, so that test files that run at once download a file once. */
function download(url, file) {
  if (fs.existsSync(file)) return true;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const script = '[ -e "$2" ] || { curl -fsSL --retry 2 --connect-timeout 20 -o "$2.part" "$1" && mv "$2.part" "$2"; }';
  return spawnSync('flock', [`${file}.lock`, 'sh', '-c', script, 'sh', url, file], { stdio: 'inherit' }).status === 0;
}

function checkpoint(repo, files) {
  const folder = path.join(cache, 'checkpoints', path.basename(repo));
  if (files.every((file) => download(`${endpoint}/${repo}/resolve/main/${file}`, path.join(folder, file)))) {
    return { path: folder, skip: false };
  }
  const skip = `cannot download ${repo} from the hub`;
  if (process.env.CI) throw new Error(skip);
  return { skip };
}

/** The folders of safetensors themselves. */
export const smolLm2Checkpoint = () => checkpoint('HuggingFaceTB/SmolLM2-135M-Instruct', COMMON_FILES);
export const graniteCheckpoint = () =>
  checkpoint('ibm-granite/granite-4.0-350m', [...COMMON_FILES, 'chat_template.jinja', 'generation_config.json']);
export const miniLmCheckpoint = () =>
  checkpoint('sentence-transformers/all-MiniLM-L6-v2', [...COMMON_FILES, 'modules.json', '1_Pooling/config.json']);

/** A link called NAME.gguf, so that the model is served as NAME. kennel-models does its own locking. */
function converted(name, source, prepare = (folder) => folder) {
  if (source.skip) return source;
  execFileSync(bin('kennel-models'), ['--data', cache, 'pull', prepare(source.path), '--name', name], {
    stdio: 'pipe',
  });
  const folder = path.join(cache, 'models', name);
  const link = path.join(tempDir(), `${name}.gguf`);
  fs.symlinkSync(path.join(folder, readJson(path.join(folder, 'card.json')).path), link);
  return { path: link, skip: false };
}

function withFimMarkers(original) {
  const folder = `${original}-FIM`;
  if (fs.existsSync(folder)) return folder;
  const draft = fs.mkdtempSync(`${folder}.`);
  for (const name of COMMON_FILES.filter((file) => file.endsWith('.json'))) {
    const text = fs.readFileSync(path.join(original, name), 'utf8');
    fs.writeFileSync(
      path.join(draft, name),
      text.replace(/(?<=")<\w+>(?=")/g, (token) => SPARE_TOKENS[token] ?? token),
    );
  }
  fs.symlinkSync(`../${path.basename(original)}/model.safetensors`, path.join(draft, 'model.safetensors'));
  try {
    fs.renameSync(draft, folder);
  } catch (error) {
    fs.rmSync(draft, { recursive: true });
    if (!fs.existsSync(folder)) throw error;
  }
  return folder;
}

/** SmolLM2-135M-Instruct at Q8_0, served as "smollm2". */
export const smolLm2 = () => converted('smollm2', smolLm2Checkpoint());
/** The same with spare tokens respelt as Qwen's FIM markers, served as "smollm2-fim". It has not learnt them. */
export const smolLm2Fim = () => converted('smollm2-fim', smolLm2Checkpoint(), withFimMarkers);
/** granite-4.0-350m at Q8_0, served as "granite". It has learnt both FIM and tool calls. */
export const granite = () => converted('granite', graniteCheckpoint());
/** all-MiniLM-L6-v2 at Q8_0, served as "minilm". */
export const miniLm = () => converted('minilm', miniLmCheckpoint());
/** Its cross-encoder at Q8_0, served as "reranker". */
export const reranker = () => converted('reranker', checkpoint('cross-encoder/ms-marco-MiniLM-L6-v2', COMMON_FILES));
