// The way to the hub: proxies, certificates and tokens.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import path from 'node:path';
import { describe, test } from 'node:test';
import { Pull, pulled, refused } from '../../support/pull.js';
import { bin, run, tempDir } from '../../support/server.js';
import { assertHolds, hubWith, model, REPO, sixtyPercent } from './tiny-repository.js';

function certificates() {
  const folder = tempDir();
  const openssl = (name, subject, ...flags) =>
    execFileSync(
      'openssl',
      [
        'req',
        '-x509',
        '-newkey',
        'ec',
        '-pkeyopt',
        'ec_paramgen_curve:prime256v1',
        '-nodes',
        '-days',
        '2',
        '-keyout',
        `${name}.key`,
        '-out',
        `${name}.pem`,
        '-subj',
        subject,
        ...flags,
      ],
      { cwd: folder, stdio: 'pipe' },
    );
  openssl('ca', '/CN=Acme Inspection CA');
  openssl('hub', '/CN=hub.invalid', '-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'subjectAltName=DNS:hub.invalid');
  const read = (name) => fs.readFileSync(path.join(folder, name));
  return { caFile: path.join(folder, 'ca.pem'), tls: { key: read('hub.key'), cert: read('hub.pem') } };
}

describe('Download: proxy, CA', { concurrency: 4 }, () => {
  const { caFile, tls } = certificates();

  /** A company's proxy: whatever host is asked for, the tunnel ends at `hub`, under the company's CA. */
  async function behindProxy(t, refusal) {
    const hub = await hubWith(t, { tls });
    const proxy = http
      .createServer()
      .listen(0, '127.0.0.1')
      .on('connect', (_, client) => {
        client.on('error', () => client.destroy());
        if (refusal) return client.end(`HTTP/1.1 ${refusal} No\r\nContent-Length: 0\r\n\r\n`);
        client.write('HTTP/1.1 200 OK\r\n\r\n');
        client.pipe(net.connect(new URL(hub.url).port, '127.0.0.1').on('error', () => client.destroy())).pipe(client);
      });
    t.after(() => proxy.close());
    await once(proxy, 'listening');
    const address = `127.0.0.1:${proxy.address().port}`;
    return { hub, address, env: { HF_ENDPOINT: 'https://hub.invalid', HTTPS_PROXY: `http://me:hunter2@${address}` } };
  }

  test('without the CA the error names host and issuer, and no request is sent', async (t) => {
    const { hub, env } = await behindProxy(t);
    assert.match(
      (await refused(REPO, { env })).message,
      /certificate of hub\.invalid, issued by "CN ?= ?Acme Inspection CA".*SSL_CERT_FILE/,
    );
    assert.equal(hub.requests.length, 0);
  });

  for (const variable of ['SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'REQUESTS_CA_BUNDLE']) {
    test(`it works once ${variable} is set, to a file saved on Windows`, async (t) => {
      const { env } = await behindProxy(t);
      const file = path.join(tempDir(), 'société CA.crt');
      fs.writeFileSync(file, `\ufeff${fs.readFileSync(caFile, 'utf8').replaceAll('\n', '\r\n')}`);
      assertHolds(await pulled(REPO, { env: { ...env, [variable]: file } }), model);
    });
  }

  test('a CA file that is missing is named with its variable', async () => {
    assert.match(
      (await refused(REPO, { env: { SSL_CERT_FILE: `${caFile}.gone` } })).cause,
      /^SSL_CERT_FILE: .*ca\.pem\.gone/,
    );
  });

  test('a proxy\'s 403 is reported as the proxy\'s, without its password', async (t) => {
    const { address, env } = await behindProxy(t, 403);
    const pull = new Pull(REPO, { env });
    assert.equal((await pull.fails()).cause, `the proxy ${address} (HTTPS_PROXY) answered HTTP 403 for hub.invalid`);
    assert.doesNotMatch(pull.output, /hunter2/);
    assert.match(
      (await refused(REPO, await behindProxy(t, 407).then((other) => ({ env: other.env })))).cause,
      /wants a login/,
    );
  });

  test('so is its block page inside the tunnel, while the hub\'s own 403 stays the hub\'s', async (t) => {
    const { hub, env } = await behindProxy(t);
    env.SSL_CERT_FILE = caFile;
    assert.match((await refused('acme/other', { env })).cause, /^hub\.invalid refused acme\/other \(HTTP 403\)/);
    hub.intercept = (_, response) => response.writeHead(403).end('<h1>Blocked</h1>');
    assert.match((await refused(REPO, { env })).cause, /^the proxy .* answered HTTP 403/);
  });

  test('NO_PROXY exempts a mirror', async (t) => {
    const { address } = await behindProxy(t, 403);
    assertHolds(
      await pulled(REPO, { hub: await hubWith(t), env: { HTTP_PROXY: address, NO_PROXY: '127.0.0.1' } }),
      model,
    );
  });
});

describe('tokens', { concurrency: 4 }, () => {
  test('a gated model says what it needs, and takes HF_TOKEN or the stored token', async (t) => {
    const hub = Object.assign(await hubWith(t), { gatedBy: 'hf_right' });
    const failure = await refused(REPO, { hub });
    assert.equal(failure.code, 'hub_refused');
    assert.match(
      failure.message,
      /HTTP 401: Access to this model is restricted.*accept the model's terms.*set HF_TOKEN/,
    );
    const wrong = new Pull(REPO, { hub, env: { HF_TOKEN: 'hf_wrong' } });
    assert.doesNotMatch((await wrong.fails()).message + wrong.output, /hf_wrong/);
    await pulled(REPO, { hub, env: { HF_TOKEN: 'hf_right' } });
    const data = tempDir();
    fs.writeFileSync(path.join(data, 'hub.token'), '\ufeffhf_right\r\n');
    await pulled(REPO, { hub, data });
  });

  test('the token does not follow a redirect to another origin', async (t) => {
    const storage = await hubWith(t);
    const hub = Object.assign(await hubWith(t), { redirectTo: storage.url, gatedBy: 'hf_right' });
    storage.cutAfter = sixtyPercent;
    const pull = await pulled(REPO, { hub, env: { HF_TOKEN: 'hf_right' } });
    assertHolds(pull, model);
    assert.deepEqual(
      storage.requests.map(({ headers }) => [headers.authorization, headers.range]),
      [
        [undefined, undefined],
        [undefined, `bytes=${sixtyPercent}-`],
      ],
    );
    assert.doesNotMatch(pull.output, /signature/);
  });

  test('a token with a line break in it is refused, not sent', async (t) => {
    const hub = await hubWith(t);
    assert.match(
      (await refused(REPO, { hub, env: { HF_TOKEN: 'hf_a\nhf_b' } })).cause,
      /HF_TOKEN holds a space or a control/,
    );
    assert.equal(hub.requests.length, 0);
  });

  test('a probe asks once, and shows no password', async (t) => {
    const hub = await hubWith(t);
    const env = { HF_ENDPOINT: hub.url.replace('//', '//me:hunter2@') };
    const probe = async (repo) =>
      JSON.parse((await run(bin('kennel-models'), ['--data', tempDir(), 'probe', repo], { env })).stdout);
    assert.deepEqual(await probe(REPO), { endpoint: hub.url, ok: true });
    hub.unknownStatus = 503;
    assert.match((await probe('acme/other')).message, /^127\.0\.0\.1:\d+ answered HTTP 503/);
    assert.equal(hub.requests.length, 2);
  });
});
