// Tiny seeded checkpoints in the hub's layout, and the text that tokenizers are compared on.
// tests/fixtures/conversion/make_references.py runs transformers on the very same ones.
import fs from 'node:fs';
import path from 'node:path';
import { root, tempDir } from './server.js';

export const fixture = (name) =>
  JSON.parse(fs.readFileSync(path.join(root, 'tests/fixtures/conversion', name), 'utf8'));

/** A thousand lines: every line of code with every phrase. */
export function corpus() {
  const { code, phrases } = fixture('corpus.json');
  return phrases.flatMap((phrase) => code.map((line) => line.replaceAll('▮', () => phrase)));
}

const DECODER = {
  num_hidden_layers: 2,
  hidden_size: 64,
  intermediate_size: 96,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  vocab_size: 1024,
  max_position_embeddings: 512,
  rms_norm_eps: 1e-5,
  hidden_act: 'silu',
  tie_word_embeddings: false,
};
const LLAMA3_SCALING = {
  rope_type: 'llama3',
  factor: 8,
  low_freq_factor: 1,
  high_freq_factor: 4,
  original_max_position_embeddings: 64,
};

/** Between them they take every branch of conversion. */
export const KINDS = {
  qwen2: { tokenizer: 'qwen', dtype: 'BF16', config: { ...DECODER, model_type: 'qwen2', rope_theta: 1e6 } },
  'qwen2-yarn': {
    tokenizer: 'qwen',
    dtype: 'F32',
    config: {
      ...DECODER,
      model_type: 'qwen2',
      rope_scaling: { type: 'yarn', factor: 4, original_max_position_embeddings: 128 },
    },
  },
  qwen3: {
    tokenizer: 'qwen',
    dtype: 'BF16',
    shards: 3,
    config: { ...DECODER, model_type: 'qwen3', head_dim: 32, tie_word_embeddings: true },
  },
  llama3: {
    tokenizer: 'llama3',
    dtype: 'F16',
    config: { ...DECODER, model_type: 'llama', rope_theta: 500, rope_scaling: LLAMA3_SCALING },
  },
  llama2: {
    tokenizer: 'sentencepiece',
    dtype: 'F32',
    config: {
      ...DECODER,
      model_type: 'llama',
      attention_bias: true,
      intermediate_size: 80,
      rope_scaling: { type: 'linear', factor: 2 },
    },
  },
  bert: {
    tokenizer: 'wordpiece',
    dtype: 'F32',
    config: {
      model_type: 'bert',
      num_hidden_layers: 2,
      hidden_size: 64,
      intermediate_size: 96,
      num_attention_heads: 2,
      vocab_size: 1024,
      max_position_embeddings: 256,
      type_vocab_size: 2,
      hidden_act: 'gelu',
    },
  },
};

const matrix = (name, rows, columns, bias) => [
  [`${name}.weight`, [rows, columns]],
  ...(bias ? [[`${name}.bias`, [rows]]] : []),
];
const layers = (config, shapes) => Array.from({ length: config.num_hidden_layers }, (_, layer) => shapes(layer)).flat();

function decoderShapes(config) {
  const { hidden_size: width, intermediate_size: inner, head_dim: head = width / config.num_attention_heads } = config;
  const [queries, keys] = [config.num_attention_heads * head, config.num_key_value_heads * head];
  const bias = config.attention_bias || config.model_type === 'qwen2';
  const layer = [
    ['input_layernorm.weight', [width]],
    ['post_attention_layernorm.weight', [width]],
    ...(config.model_type === 'qwen3'
      ? [
          ['self_attn.q_norm.weight', [head]],
          ['self_attn.k_norm.weight', [head]],
        ]
      : []),
    ...matrix('self_attn.q_proj', queries, width, bias),
    ...matrix('self_attn.k_proj', keys, width, bias),
    ...matrix('self_attn.v_proj', keys, width, bias),
    ...matrix('self_attn.o_proj', width, queries, config.attention_bias),
    ...matrix('mlp.gate_proj', inner, width),
    ...matrix('mlp.up_proj', inner, width),
    ...matrix('mlp.down_proj', width, inner),
  ];
  return [
    ...matrix('model.embed_tokens', config.vocab_size, width),
    ...layers(config, (n) => layer.map(([name, shape]) => [`model.layers.${n}.${name}`, shape])),
    ['model.norm.weight', [width]],
    ...(config.tie_word_embeddings ? [] : matrix('lm_head', config.vocab_size, width)),
  ];
}

function encoderShapes(config) {
  const { hidden_size: width, intermediate_size: inner } = config;
  const norm = (name) => [
    [`${name}.LayerNorm.weight`, [width]],
    [`${name}.LayerNorm.bias`, [width]],
  ];
  const layer = [
    ...['self.query', 'self.key', 'self.value', 'output.dense'].flatMap((name) =>
      matrix(`attention.${name}`, width, width, true),
    ),
    ...norm('attention.output'),
    ...matrix('intermediate.dense', inner, width, true),
    ...matrix('output.dense', width, inner, true),
    ...norm('output'),
  ];
  return [
    ...matrix('embeddings.word_embeddings', config.vocab_size, width),
    ...matrix('embeddings.position_embeddings', config.max_position_embeddings, width),
    ...matrix('embeddings.token_type_embeddings', 2, width),
    ...norm('embeddings'),
    ...layers(config, (n) => layer.map(([name, shape]) => [`encoder.layer.${n}.${name}`, shape])),
    ...matrix('pooler.dense', width, width, true),
  ];
}

/** Multiples of 1/128 below 2, which BF16, F16 and F32 all hold exactly. */
function seededTensors(config) {
  let state = 1;
  const next = () => ((state = (state * 48271) % 2147483647) % 65) - 32;
  const shapes = config.model_type === 'bert' ? encoderShapes(config) : decoderShapes(config);
  return Object.fromEntries(
    shapes.map(([name, shape]) => {
      const middle = /norm\.weight$/i.test(name) ? 1 : 0;
      return [
        name,
        { shape, values: Float32Array.from({ length: shape.reduce((a, b) => a * b) }, () => middle + next() / 128) },
      ];
    }),
  );
}

function encode(values, dtype) {
  const bits = new Uint32Array(values.buffer);
  const toHalf = (word) =>
    word << 1 && ((word >>> 16) & 0x8000) | ((((word >>> 23) & 0xff) - 112) << 10) | ((word >>> 13) & 0x3ff);
  const halves = { BF16: (word) => word >>> 16, F16: toHalf }[dtype];
  return Buffer.from((halves ? Uint16Array.from(bits, halves) : bits).buffer);
}

export function safetensorsFile(header, data) {
  const text = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer), text, ...data]);
}

function safetensors(entries, defaultType) {
  const header = { __metadata__: { format: 'pt' } };
  let offset = 0;
  const data = entries.map(([name, { shape, values, dtype = defaultType }]) => {
    const bytes = encode(values, dtype);
    header[name] = { dtype, shape, data_offsets: [offset, (offset += bytes.length)] };
    return bytes;
  });
  return safetensorsFile(header, data);
}

function weightFiles(tensors, dtype, shards) {
  const entries = Object.entries(tensors);
  if (shards === 1) return { 'model.safetensors': safetensors(entries, dtype) };
  const fileOf = (index) => `model-0000${(index % shards) + 1}-of-0000${shards}.safetensors`;
  const files = Array.from({ length: shards }, (_, shard) => [
    fileOf(shard),
    safetensors(
      entries.filter((__, index) => index % shards === shard),
      dtype,
    ),
  ]);
  const weightMap = Object.fromEntries(entries.map(([name], index) => [name, fileOf(index)]));
  return { ...Object.fromEntries(files), 'model.safetensors.index.json': { metadata: {}, weight_map: weightMap } };
}

/**
 * Writes one of KINDS into a new folder. `config` is merged into its config.json, and `edit` may change
 * `{ files, tensors }` first; a file is a Buffer, a string, or a value to be written as JSON.
 */
export function tinyCheckpoint(kind, { config: changes, edit, folder = path.join(tempDir(), kind) } = {}) {
  const { tokenizer, dtype, shards = 1, config } = KINDS[kind];
  const tensors = seededTensors(config);
  const files = { 'config.json': { ...config, ...changes }, 'tokenizer.json': fixture(`tokenizer-${tokenizer}.json`) };
  if (kind === 'bert')
    files['1_Pooling/config.json'] = { pooling_mode_cls_token: true, pooling_mode_mean_tokens: false };
  else files['tokenizer_config.json'] = { eos_token: tokenizer === 'sentencepiece' ? '</s>' : '<|endoftext|>' };
  edit?.({ files, tensors });
  for (const [name, content] of Object.entries({ ...weightFiles(tensors, dtype, shards), ...files })) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(
      path.join(folder, name),
      Buffer.isBuffer(content) || typeof content === 'string' ? content : JSON.stringify(content),
    );
  }
  return folder;
}
