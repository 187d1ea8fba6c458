// Models that are already on this machine.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { fixture, KINDS, safetensorsFile, tinyCheckpoint } from '../../support/checkpoint.js';
import { MockHub, sha256 } from '../../support/hub-mock.js';
import { Pull, pulled, refused } from '../../support/pull.js';
import { bin, readJson, run, tempDir, tinyModel, tool } from '../../support/server.js';

const gguf = tinyModel('tiny', '--fim');
const bytes = fs.readFileSync(gguf);

function saved(name, content) {
  const file = path.join(tempDir(), name);
  fs.writeFileSync(file, content);
  return file;
}

describe('a GGUF file', { concurrency: 2 }, () => {
  test('stays where it is, and its card takes the markers from its vocabulary, not its name', async () => {
    const file = saved('Star Coder é.GGUF', bytes);
    const { card, files } = await pulled(file);
    assert.deepEqual(
      [card.path, card.sha256, card.fim_family, card.roles],
      [file, sha256(bytes), 'qwen', ['completion', 'chat']],
    );
    assert.deepEqual(files, ['card.json', 'tokenizer.json']);
    assert.equal((await pulled(tinyModel('qwen2.5-coder'))).card.fim_family, '');
    assert.deepEqual((await pulled(tinyModel('encoder', '--arch', 'bert'))).card.roles, ['embedding']);
  });

  const wrong = {
    'cut short in its weights': [bytes.subarray(0, -1000), /is truncated: .*bytes are missing/],
    'cut short in its header': [bytes.subarray(0, 500), /is truncated, damaged/],
    'that is empty': ['', /it is empty/],
    'that is a Git LFS pointer': ['version https://git-lfs.github.com/spec/v1\n', /git lfs pull/],
    'that is a web page': ['<!doctype html>', /a web page/],
    'of another format': ['PK\x03\x04', /does not start with "GGUF"/],
    'of an unknown architecture': [
      Buffer.from(bytes.toString('latin1').replace(/llama|qwen\d/g, 'zebra'), 'latin1'),
      /zebra/,
    ],
  };
  for (const [what, [content, expected]] of Object.entries(wrong)) {
    test(`${what} is refused by name`, async () => {
      const file = saved('wrong.gguf', content);
      const failure = await refused(file);
      assert.equal(failure.code, 'model_invalid');
      assert.ok(failure.cause.includes(file), failure.cause);
      assert.match(failure.message, expected);
    });
  }

  test('that has changed gets a new card, or loses its old one', async () => {
    const file = saved('mine.gguf', bytes);
    const { data } = await pulled(file);
    fs.copyFileSync(tinyModel('deeper', '--layers', '5'), file);
    assert.equal((await pulled(file, { data })).card.shape.n_layers, 5);
    fs.truncateSync(file, 100_000);
    const pull = new Pull(file, { data });
    await pull.fails();
    assert.equal(pull.card, undefined);
  });

  test('that the user put into the data directory is never deleted', async () => {
    const data = tempDir();
    const file = path.join(data, 'models/m/mine.gguf');
    fs.cpSync(gguf, file);
    await pulled(file, { data });
    await pulled(gguf, { data });
    assert.ok(fs.existsSync(file));
  });

  test('in parts is one model, from disk or from the hub, and needs every part', async (t) => {
    const folder = tempDir();
    const part = (n) => path.join(folder, `tiny-Q8_0-0000${n}-of-00002.gguf`);
    assert.equal((await run(tool('split_model'), [gguf, part(1), part(2)])).code, 0);
    const whole = (await pulled(gguf)).card;
    const hub = (await MockHub.start()).add('acme/split', folder);
    t.after(() => hub.stop());
    for (const { card } of [await pulled(part(1)), await pulled('acme/split', { hub })]) {
      assert.deepEqual([card.n_parameters, card.shape.weight_bytes], [whole.n_parameters, whole.shape.weight_bytes]);
    }
    assert.match((await refused(part(2))).remedy, /the part numbered 00001/);
    fs.rmSync(part(2));
    assert.ok((await refused(part(1))).cause.includes(part(2)));
    assert.match(
      (await refused('acme/split', { hub: hub.add('acme/split', folder) })).cause,
      /lacks tiny-Q8_0-00002-of-00002/,
    );
  });
});

describe('a GGUF\'s generated tokenizer.json', { concurrency: 2 }, () => {
  const steps = (tokenizer) => tokenizer.pre_tokenizer?.pretokenizers?.map((step) => step.pattern ?? step.use_regex);
  const frame = ({ post_processor: processor }) => {
    const template = processor?.processors?.at(-1) ?? processor;
    return template?.cls
      ? [template.cls[0], template.sep[0]]
      : (template?.single.flatMap((piece) => piece.SpecialToken?.id ?? []) ?? []);
  };

  for (const kind of ['qwen2', 'llama3', 'llama2', 'bert']) {
    test(`says what the original one of ${kind} says`, async () => {
      const original = fixture(`tokenizer-${KINDS[kind].tokenizer}.json`);
      const converted = await pulled(tinyCheckpoint(kind));
      const made = readJson(path.join((await pulled(converted.gguf)).folder, 'tokenizer.json'));
      const added = original.added_tokens.map(({ content, id }) => [content, id]);
      const vocab = Object.entries(made.model.vocab).filter(([token]) => !/^\[PAD\d+\]$/.test(token));
      assert.deepEqual(Object.fromEntries(vocab), { ...original.model.vocab, ...Object.fromEntries(added) });
      assert.deepEqual(
        made.added_tokens.map(({ content, id }) => [content, id]),
        added,
      );
      assert.deepEqual(
        made.model.merges,
        original.model.merges?.map((pair) => pair.join(' ')),
      );
      assert.deepEqual(
        [made.model.type, made.normalizer, steps(made), frame(made)],
        [original.model.type, original.normalizer, steps(original), frame(original)],
      );
    });
  }
});

describe('a folder of safetensors', { concurrency: 2 }, () => {
  const ggufText = async (edit) => fs.readFileSync((await pulled(tinyCheckpoint('qwen2', { edit }))).gguf, 'utf8');

  test('gets FIM markers from its vocabulary, and has the shape that was foreseen', async () => {
    const folder = tinyCheckpoint('qwen3');
    const { card } = await pulled(folder);
    assert.deepEqual(
      [card.fim_family, card.eos, card.quantization, card.roles],
      ['qwen', '<|endoftext|>', 'Q8_0', ['completion']],
    );
    const { stdout } = await run(bin('kennel-models'), ['shape', folder]);
    assert.deepEqual(JSON.parse(stdout), { ...card.shape, roles: card.roles });
  });

  test('takes its chat template from chat_template.jinja, else from tokenizer_config.json', async () => {
    const named = [
      { name: 'tool_use', template: 'TOOLS' },
      { name: 'default', template: 'DEFAULT' },
    ];
    const withTemplate
      = (template, more) =>
        ({ files }) =>
          Object.assign(files, { 'tokenizer_config.json': { chat_template: template } }, more);
    assert.match(await ggufText(withTemplate('PLAIN')), /chat_template[^]{12}PLAIN/);
    assert.match(await ggufText(withTemplate(named)), /chat_template[^]{12}DEFAULT/);
    assert.match(
      await ggufText(withTemplate('PLAIN', { 'chat_template.jinja': '\ufeffONE\r\nTWO' })),
      /chat_template[^]{12}ONE\nTWO/,
    );
  });

  test('saved on Windows gives the same GGUF', async () => {
    const edit = ({ files }) => {
      for (const name of Object.keys(files))
        files[name] = `\ufeff${JSON.stringify(files[name], null, 2).replaceAll('\n', '\r\n')}`;
    };
    const pull = await pulled(tinyCheckpoint('qwen2', { edit, folder: path.join(tempDir(), 'My Modèles/qwen2') }));
    assert.equal(pull.card.sha256, (await pulled(tinyCheckpoint('qwen2'))).card.sha256);
    assert.equal(readJson(path.join(pull.folder, 'tokenizer.json')).model.type, 'BPE');
  });

  test('is converted again only when it has changed, and the older GGUF goes', async () => {
    const folder = tinyCheckpoint('qwen2');
    const { data } = await pulled(folder);
    assert.doesNotMatch((await pulled(`${folder}/`, { data })).output, /converting/);
    tinyCheckpoint('qwen2', { folder, config: { max_position_embeddings: 333 } });
    assert.equal((await pulled(folder, { data })).card.shape.trained_context, 333);
    assert.deepEqual((await pulled(`${folder}:f32`, { data })).files, [
      'card.json',
      'model-F32.gguf',
      'tokenizer.json',
    ]);
  });

  test('of a decoder with pooling is an embedding model', async () => {
    const edit = ({ files }) => Object.assign(files, { '1_Pooling/config.json': { pooling_mode_lasttoken: true } });
    assert.deepEqual((await pulled(tinyCheckpoint('qwen3', { edit }))).card.roles, ['embedding']);
  });

  const UP = 'model.layers.1.mlp.up_proj.weight';
  const withFile = (name, content) => ({ edit: ({ files }) => Object.assign(files, { [name]: content }) });
  const withEntry = (entry) =>
    withFile(
      'model.safetensors',
      safetensorsFile({ [UP]: { dtype: 'F32', shape: [2], data_offsets: [0, 8], ...entry } }, []),
    );
  const wrong = {
    'another architecture': [{ config: { model_type: 'gpt2' } }, /"gpt2".*only llama, qwen2, qwen3, granite or bert/],
    'quantized weights': [{ config: { quantization_config: { bits: 4 } } }, /"quantization_config"/],
    'unknown rope scaling': [{ config: { rope_scaling: { rope_type: 'longrope' } } }, /"longrope" rope scaling/],
    'no layer count': [{ config: { num_hidden_layers: null } }, /"num_hidden_layers" is missing/],
    'an absurd size': [{ config: { vocab_size: 1e12 } }, /"vocab_size" must be a whole number/],
    'more tokens than embeddings': [{ config: { vocab_size: 500 } }, /has the id 500, and the model has 500 tokens/],
    'weights of another shape': [
      { config: { intermediate_size: 128 } },
      /gate_proj.weight is 96 by 64, where config.json implies 128 by 64/,
    ],
    'more layers than config.json says': [{ config: { num_hidden_layers: 1 } }, /model.layers.1.* has no place/],
    'a missing tensor': [{ edit: ({ tensors }) => delete tensors[UP] }, /lack layers.1.mlp.up_proj.weight/],
    'an 8-bit tensor': [
      { edit: ({ tensors }) => Object.assign(tensors[UP], { dtype: 'F8_E4M3' }) },
      /stored as F8_E4M3/,
    ],
    'a NaN': [{ edit: ({ tensors }) => tensors[UP].values.fill(NaN, 7, 8) }, /up_proj.weight holds the value -?nan/],
    'an unknown pre-tokenizer': [
      { edit: ({ files }) => files['tokenizer.json'].pre_tokenizer.pretokenizers.reverse() },
      /"pre_tokenizer"/,
    ],
    'no tokenizer.json': [
      { edit: ({ files }) => delete files['tokenizer.json'] },
      /tokenizer.json: the file is missing/,
    ],
    'broken JSON': [withFile('config.json', '{\n"a": }'), /config.json.*line 2/],
    'a dense layer after pooling': [
      withFile('modules.json', [{ type: 'sentence_transformers.models.Dense' }]),
      /Dense/,
    ],
    'truncated weights': [withEntry({}), /model.safetensors is truncated: .*8 bytes are missing/],
    'offsets that disagree with a shape': [
      withEntry({ shape: [2 ** 40, 2 ** 40] }),
      /shape and offsets of .* disagree/,
    ],
    'a header of absurd length': [withFile('model.safetensors', Buffer.alloc(64, 0xff)), /whole safetensors header/],
    'a Git LFS pointer': [
      withFile('model.safetensors', 'version https://git-lfs.github.com/spec/v1\n'),
      /git lfs pull/,
    ],
    'a missing shard': [
      withFile('model.safetensors.index.json', { weight_map: { [UP]: 'gone.safetensors' } }),
      /cannot open .*gone.safetensors/,
    ],
    'a shard in another folder': [
      withFile('model.safetensors.index.json', { weight_map: { [UP]: '../x.safetensors' } }),
      /all in its own folder/,
    ],
  };
  for (const [what, [options, expected]] of Object.entries(wrong)) {
    test(`with ${what} is refused, and leaves nothing behind`, async () => {
      const pull = new Pull(tinyCheckpoint('qwen2', options));
      const failure = await pull.fails();
      assert.match(failure.message, expected);
      assert.equal(failure.code, 'model_invalid');
      assert.deepEqual(fs.existsSync(pull.folder) ? pull.files : [], []);
    });
  }

  test('is refused for a type that it cannot become', async () => {
    assert.match((await refused(`${tinyCheckpoint('qwen2')}:Q4_K_M`)).cause, /Q8_0, F16 or F32, not to Q4_K_M/);
    const huge = tinyCheckpoint('qwen2', { edit: ({ tensors }) => tensors[UP].values.fill(2 ** 17, 0, 1) });
    assert.match((await refused(`${huge}:F16`)).message, /holds the value 131072; add :F32/);
  });
});
