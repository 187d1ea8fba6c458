// A credential keeps its file out of search and training, in any syntax, and ordinary code is not taken for one.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { folderSource } from '../../support/corpus.js';
import { fill, FORMS, PASSWORD_FORMS, PASSWORDS, VALUES } from '../../support/secret-forms.js';

/** Those of the texts that a scan does, or does not, take for secrets. */
async function whose(isSecret, texts) {
  const { files } = await folderSource(Object.fromEntries(texts.map((text, i) => [`${i}.py`, text]))).scan();
  return texts.filter((_, i) => (files[`${i}.py`].verdict === 'secret') === isSecret);
}

const hex = VALUES['32 hex']('seed'), mixed = VALUES['20 letters and digits']('seed');

test('a random value is found by the name near it, and a password after its name', async () => {
  const texts = [
    ...FORMS.flatMap((form) => Object.values(VALUES).map((value) => fill(form, value(form)))),
    ...PASSWORD_FORMS.flatMap((form) => PASSWORDS.map((password) => fill(form, password))),
    ...[`ghp_${hex}`, `glpat-${mixed}`, `dapi${hex}`, `kennel_${hex}${hex.slice(16)}`]
      .map((token) => `send("${token}")\n`),
  ];
  assert.deepEqual(await whose(false, [...texts, ...texts.map((text) => text.replaceAll('\n', '\r\n'))]), []);
});

test('hashes, names, stand-ins and look-ups are no secrets', async () => {
  assert.deepEqual(await whose(true, [
    `commit = "${hex}"`, `token_id = "${hex}"`, `password_hash = "${hex}"`, `PUBLIC_KEY = "${mixed}"`,
    `colour = "${hex}"`,
    `token = next(); tag = "${hex}"`, 'key = 0x9e3779b97f4a7c15', 'token = lexer.nextSignificantToken2',
    'key = TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256', 'password = os.environ["DB_PASSWORD"]', 'password: ${DB_PASSWORD}',
    'password = "changeme123"', 'password = "{{ vault_pw1 }}"', 'connect(password=password2, user=name)',
    'password = self.b64value', 'label = {"password": "Enter 8 characters"}', 'url = "https://%s:%s@host"',
    '# a token: https://www.rfc-editor.org/rfc/rfc2616#section-2.2',
  ]), []);
});
