// OpenID Connect and `kennel login`, against a real provider.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import crypto from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { after, afterEach, before, test } from 'node:test';
import { assertAccessible, launchBrowser, newPage, press, submit, visit } from '../../support/browser.js';
import { CLIENT_ID, CLIENT_SECRET, newSigningKey, OpenIdProvider, resign } from '../../support/openid-provider.js';
import { freePort } from '../../support/ports.js';
import { payroll } from '../../support/repositories.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { bin, run, Server, tempDir, testEnv, tinyModel, until } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

// It suggests what it was given, so the reply shows what was drawn on.
const worker = await scriptedWorker(({ say, task }) => say(JSON.stringify([task.fill?.snippets, task.messages])));
const [provider, port, folder] = [await OpenIdProvider.start(), await freePort(), payroll(3)];
const flags = ['--oidc-issuer', provider.issuer, '--oidc-client-id', CLIENT_ID];
const options = (...more) => ({
  jobs: worker.jobs,
  env: { KENNEL_RETRIEVAL_WAIT: '1m' },
  args: [...flags, '--port', `${port}`, '--oidc-check-every', '500ms', '--admin-group', 'leads', ...more],
});
let server, browser;
before(async () => {
  provider.configure({ redirect: `http://127.0.0.1:${port}/admin/` });
  const first = options();
  first.env.KENNEL_OIDC_CLIENT_SECRET = CLIENT_SECRET;
  server = await Server.ready({ ...first, models: [tinyModel('tiny', '--fim')] });
  browser = await launchBrowser();
});
afterEach(() => Object.assign(provider, { tamper: undefined, isDown: false }));
after(() => Promise.all([server?.stop(), browser?.close(), provider.stop()]));

async function restart(data, ...more) {
  await server.stop();
  server = await Server.start({ ...options(...more), data });
}

const FROM_UI = { 'x-kennel-request': '1' };
const step = (body) => server.post('/admin/api/sign-in', body, { headers: FROM_UI });

/** The body that would finish this attempt. */
async function returnFrom({ url, secret }, account) {
  const { state, code } = await provider.authorise(url, account);
  return { secret, state, code };
}

async function signIn(account) {
  let reply = await step({});
  while (reply.body.url) reply = await step(await returnFrom(reply.body, account));
  const headers = { ...FROM_UI, cookie: reply.headers.get('set-cookie')?.split(';')[0] ?? '' };
  return { ...reply, call: (route, body) => server.call(`/admin/api${route}`, { body, headers }) };
}

const hire = (account, ...groups) => {
  provider.accounts[account] = { email: `${account}@corp.example`, email_verified: true, groups };
};

async function newMember(account, ...groups) {
  hire(account, ...groups);
  const login = await signIn(account);
  assert.equal(login.status, 200, login.text);
  const { key } = (await login.call('/keys', { name: 'laptop', owner: `${account}@corp.example` })).body;
  return { ...login, key };
}

const statusWith = async (key) => (await server.call('/v1/models', { key })).status;
const untilKeyGets = (key, status) => until(`the key to get ${status}`, async () => await statusWith(key) === status);
const warning = async () => (await server.status()).warnings.find(({ kind }) => kind === 'oidc')?.message ?? '';
const tokensOf = (account) => provider.issued.filter((each) => each.account === account);

async function untilCheckedAgain(account) {
  const count = tokensOf(account).length;
  await until('two more checks', () => tokensOf(account).length >= count + 2);
}

async function signInThrough(page, account, address = '') {
  await page.goto(`${server.url}/admin/${address}`);
  await press(page, 'Sign in with your company account');
  await page.getByLabel('Account').fill(account);
  await press(page, 'Next');
}

test('a new person signs in, makes a key, draws on their group\'s code, and loses it with the group', async () => {
  assert.equal(await statusWith(), 401);
  await newMember('bo', 'finance');
  await succeed(server, 'source', 'add', folder, '--only-admins', '--wait');
  assert.equal((await server.admin('PATCH', '/sources/payroll', { groups: ['finance'] })).status, 200);
  hire('ann', 'finance', 'staff');
  const page = await newPage(browser);
  await signInThrough(page, 'ann');
  await page.getByText('ann@corp.example (user)').waitFor();
  assert.equal(new URL(page.url()).search, '');
  await visit(page, 'Connect');
  await page.getByLabel('Name of the key').fill('laptop');
  await press(page, 'Make a key');
  const [key] = (await page.getByText(/kennel_[0-9a-f]{48}/).first().textContent()).match(/kennel_\w+/);

  const prefix = 'from pay.bonus import calculate_executive_bonus\n\nowed = calculate_executive_bonus(';
  const messages = [{ role: 'user', content: 'The executive bonus in @payroll?' }];
  const draws = async () => (await Promise.all([
    server.post('/v1/completions', { segments: { prefix, filepath: `${folder}/new.py` } }, { key }),
    server.post('/v1/chat/completions', { messages }, { key }),
    server.post('/v1/search', { query: 'executive bonus' }, { key }),
  ])).map(({ status, text }) => `${status} ${/seniority_years|bonus\.py/.test(text)}`);
  assert.deepEqual(await draws(), ['200 true', '200 true', '200 true']);
  await untilCheckedAgain('ann');
  assert.deepEqual(await draws(), ['200 true', '200 true', '200 true']);
  hire('ann', 'staff');
  await untilCheckedAgain('ann');
  assert.deepEqual(await draws(), ['200 false', '200 false', '200 false']);

  delete provider.accounts.ann;
  delete provider.accounts.bo;
  await untilKeyGets(key, 401);
  await page.getByRole('button', { name: 'Sign in with your company account' }).waitFor();
  await assertAccessible(page, 'the login page');
  await page.context().clearCookies();
  await signInThrough(page, 'ann');
  await page.getByRole('alert').getByText('<b>ann</b> does not work here').waitFor();
  hire('ann');
  await signIn('ann');
  assert.equal(await statusWith(key), 200);
  delete provider.accounts.ann;
  await page.close();
});

test('a token that is expired, replayed, wrongly signed, or from or for another party is refused', async () => {
  hire('eve', 'leads');
  assert.equal((await (await signIn('eve')).call('/session')).body.role, 'admin');
  const [{ id_token: earlier }, now] = [tokensOf('eve')[0], Math.floor(Date.now() / 1000)];
  const changed = (change, key = provider.key) => (token) => resign(token, key, change);
  const pem = crypto.createPublicKey({ key: provider.key, format: 'jwk' }).export({ type: 'spki', format: 'pem' });
  const hmac = (text) => crypto.createHmac('sha256', pem).update(text).digest();
  for (const [forge, reason] of [
    [changed({ claims: { exp: now - 120 } }), /expired/],
    [changed({ claims: { exp: undefined } }), /expired/],
    [changed({ claims: { nbf: now + 3600 } }), /not valid yet/],
    [() => earlier, /another sign-in/],
    [changed({ claims: { nonce: undefined } }), /another sign-in/],
    [changed({}, newSigningKey()), /signature/],
    [(token) => token.replace(/\..*\./, earlier.match(/\..*\./)[0]), /signature/],
    [changed({ header: { alg: 'none' }, sign: () => '' }), /not signed|no signed/],
    [changed({ header: { alg: 'HS256' }, sign: hmac }), /not signed with a public key/],
    [changed({ claims: { iss: `${provider.issuer}/other` } }), /issuer/],
    [changed({ claims: { aud: 'other' } }), /audience/],
    [changed({ claims: { aud: [CLIENT_ID, 'other'], azp: 'other' } }), /audience/],
    [changed({ claims: { sub: 'bo' } }), /somebody else/],
    [changed({ claims: { sub: '' } }), /subject/],
    [() => undefined, /missing/],
    [() => 'e=30.e30.e30', /no signed JWT/],
  ]) {
    provider.tamper = (reply) => Object.assign(reply, { id_token: forge(reply.id_token) });
    const { status, text, headers } = await step(await returnFrom((await step({})).body, 'eve'));
    assert.match(text, reason);
    assert.deepEqual([status, headers.get('set-cookie')], [401, null]);
  }
  provider.tamper = (reply) => Object.assign(reply, { id_token: resign(reply.id_token, provider.key) });
  assert.equal((await signIn('eve')).status, 200);

  const mine = await returnFrom((await step({})).body, 'eve');
  const other = await returnFrom((await step({})).body, 'eve');
  assert.match((await step({ ...mine, secret: other.secret })).text, /did not begin in this tab/);
  assert.match((await step({ ...mine, code: other.code })).text, /invalid_grant/);
  assert.equal((await server.post('/admin/api/sign-in', mine)).status, 403);
  assert.equal((await step(mine)).status, 200);
  assert.equal((await step(mine)).status, 401);
  delete provider.accounts.eve;
});

test('a name that the provider has not verified takes over nobody', async () => {
  await newMember('lead', 'leads');
  provider.accounts.mallory = { email: 'lead@corp.example', email_verified: false };
  const login = await signIn('mallory');
  const { name, role } = (await login.call('/session')).body;
  assert.notEqual(name, 'lead@corp.example');
  assert.deepEqual([role, (await login.call('/keys')).body.keys], ['user', []]);
  delete provider.accounts.mallory;
  delete provider.accounts.lead;
});

test('checks follow a new signing key, groups in the ID token, and a refresh that brings none', async () => {
  const { call } = await newMember('cy');
  const untilRole = (role) => until(`the role ${role}`, async () => (await call('/session')).body.role === role);
  provider.key = newSigningKey('ec');
  provider.configure({ conformIdTokenClaims: false });
  hire('cy', 'leads');
  await untilRole('admin');
  provider.tamper = (reply) => delete reply.id_token;
  hire('cy');
  await untilRole('user');
  provider.tamper = (reply) => delete reply.refresh_token;
  delete provider.accounts.cy;
  hire('di');
  assert.match((await signIn('di')).text, /no refresh token/);
});

async function kennelLogin(page, home, ...args) {
  const env = testEnv({ HOME: home, BROWSER: 'true' });
  const child = spawn(bin('kennel'), ['login', `${server.url}/`, ...args], { env });
  const [result, ended] = [{ stdout: '', stderr: '' }, once(child, 'close')];
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (text) => {
      result[name] += text;
    });
  }
  try {
    const [, address, code] = await until('the code', () => result.stderr.match(/\/admin\/(\S+)\n.* code (\S+)\n/));
    if (page.url() === 'about:blank') await signInThrough(page, 'fay', address);
    else await page.goto(`${server.url}/admin/${address}`);
    await page.getByRole('textbox', { name: 'Code' }).fill(code.toLowerCase());
    await press(page, 'Continue');
    await submit(page, 'Allow');
    const [status] = await ended;
    return { ...result, code: status };
  } finally {
    child.kill();
  }
}

test('kennel login prints a key, or writes a tool\'s settings and keeps what was there', async () => {
  hire('fay');
  const [page, home] = [await newPage(browser), tempDir()];
  const bare = await kennelLogin(page, home);
  assert.match(bare.stderr, /Logged in as fay@corp.example/);
  assert.equal(await statusWith(bare.stdout.trim()), 200);
  await assertAccessible(page, 'the terminal page');

  const [claude, codex] = [path.join(home, '.claude/settings.json'), path.join(home, '.codex/config.toml')];
  for (const file of [claude, codex]) fs.mkdirSync(path.dirname(file));
  fs.writeFileSync(claude, '\ufeff{"theme": "dark",\r\n"env": {"MINE": "1"}}');
  const merged = await kennelLogin(page, home, 'claude', '--write');
  const { theme, env } = JSON.parse(fs.readFileSync(claude, 'utf8'));
  assert.deepEqual([merged.code, merged.stdout, theme, env.MINE], [0, '', 'dark', '1']);
  assert.equal(env.ANTHROPIC_BASE_URL, server.url);
  assert.equal(await statusWith(env.ANTHROPIC_AUTH_TOKEN), 200);
  assert.equal(fs.statSync(claude).mode & 0o777, 0o600);
  assert.ok(fs.existsSync(`${claude}.before-kennel`));

  fs.writeFileSync(codex, 'model = "mine"\n');
  const refused = await kennelLogin(page, home, 'codex', '--write');
  assert.deepEqual([refused.code, fs.readFileSync(codex, 'utf8')], [1, 'model = "mine"\n']);
  assert.match(refused.stdout, /model = "tiny"[^]*Bearer kennel_/);
  assert.match(refused.stderr, /has settings already/);
  await page.close();
  delete provider.accounts.fay;
});

test('a terminal\'s key is given once, by a member, to the holder of its secret', async () => {
  const ask = (body) => server.post('/admin/api/terminal-logins', body);
  const { code, secret } = (await ask({ host: 'desk' })).body;
  const answer = { method: 'PUT', body: { key: 'k' }, headers: FROM_UI };
  assert.equal((await server.call(`/admin/api/terminal-logins/${code}`, answer)).status, 401);
  assert.deepEqual((await ask({ secret })).body, {});
  assert.equal((await server.admin('PUT', `/terminal-logins/${code}`, { key: 'first' })).status, 200);
  assert.equal((await server.admin('PUT', `/terminal-logins/${code}`, { key: 'second' })).status, 404);
  assert.equal((await ask({ secret: code })).status, 404);
  assert.equal((await ask({ secret })).body.key, 'first');
  assert.equal((await ask({ secret })).status, 404);
  for (let i = 0; i < 9; i++) await server.admin('GET', '/terminal-logins/BBBBBBBB');
  assert.equal((await server.admin('GET', '/terminal-logins/BBBBBBBB')).status, 429);
  assert.match((await run(bin('kennel'), ['login', server.url, '--offline'])).stderr, /--offline/);
  assert.match((await run(bin('kennel'), ['login', provider.issuer])).stderr, /answered 404, and not as Kennel/);
});

test('secrets are in a backup and in no log, and an outage ends access only after the grace', async () => {
  provider.configure({ rotateRefreshToken: false });
  const { key } = await newMember('gus');
  const [backup, restored, { data }] = [path.join(tempDir(), 'backup'), tempDir(), server];
  await succeed(server, 'backup', backup);
  provider.isDown = true;
  await until('a warning', async () => /answered 503.*keep their access for 1 d/.test(await warning()));
  assert.equal(await statusWith(key), 200);
  const told = server.output + JSON.stringify([await server.status(), (await server.admin('GET', '/audit')).body]);
  for (const secret of [CLIENT_SECRET, ...provider.issued.map((each) => each.refresh_token).filter(Boolean)])
    assert.ok(!told.includes(secret));
  for (const file of ['oidc.secret', 'kennel.db']) assert.equal(fs.statSync(path.join(data, file)).mode & 0o777, 0o600);

  assert.equal((await run(bin('kennel'), ['restore', backup, '--data', restored])).code, 0);
  provider.isDown = false;
  await restart(restored, '--oidc-grace', '1s');
  await untilCheckedAgain('gus');
  provider.isDown = true;
  await untilKeyGets(key, 401);
  const token = server.token('admin');
  assert.equal((await server.post('/admin/api/session', { token }, { headers: FROM_UI })).status, 200);
  provider.isDown = false;
  await untilKeyGets(key, 200);

  fs.writeFileSync(path.join(restored, 'oidc.secret'), 'expired\n');
  await until('a warning', async () => /invalid_client.*oidc\.secret/.test(await warning()));
  await untilKeyGets(key, 401);
  fs.writeFileSync(path.join(restored, 'oidc.secret'), `\ufeff${CLIENT_SECRET}\r\n`);
  await untilKeyGets(key, 200);
});

test('--offline reaches no provider, and a wrong setting is named', async () => {
  await restart(server.data, '--offline');
  const count = provider.issued.length;
  assert.match((await step({})).text, /--offline/);
  assert.match(await until('a warning', warning), /--offline/);
  assert.equal(provider.issued.length, count);
  await restart(server.data, '--oidc-issuer', provider.issuer.replace('localhost', '127.0.0.1'));
  assert.match((await step({})).text, /calls itself/);
  for (const [args, reason] of [
    [flags.slice(0, 2), /needs both/],
    [[...flags, '--offline', '--oidc-issuer', 'http://id.invalid'], /must start with https/],
    [[...flags, '--oidc-check-every', '2h'], /45m/],
  ]) await assert.rejects(Server.start({ args }), reason);
});
