// A real OpenID provider, npm's oidc-provider, on loopback, with a login page that asks only for a name.
import crypto from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import Provider from 'oidc-provider';

export const CLIENT_ID = 'kennel';
export const CLIENT_SECRET = 'a secret: with+marks/&%';

export function newSigningKey(type = 'rsa') {
  const { privateKey } = crypto.generateKeyPairSync(type, { modulusLength: 2048, namedCurve: 'P-256' });
  return { ...privateKey.export({ format: 'jwk' }), kid: crypto.randomUUID() };
}

const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

/** The token with other claims or another header, signed with RS256 unless `sign` is given. */
export function resign(token, jwk, { claims, header, sign } = {}) {
  const [oldHeader, oldClaims] = token.split('.', 2).map((part) => JSON.parse(Buffer.from(part, 'base64url')));
  const text = `${encode({ ...oldHeader, ...header })}.${encode({ ...oldClaims, ...claims })}`;
  const signature = sign?.(text) ?? crypto.sign('sha256', Buffer.from(text), { key: jwk, format: 'jwk' });
  return `${text}.${Buffer.from(signature).toString('base64url')}`;
}

const LOGIN_PAGE = '<!doctype html><title>Company</title><link rel="icon" href="data:,">'
  + '<form><label>Account <input name="account"></label><button>Next</button></form>';

export class OpenIdProvider {
  /** Claims by account. Taking one out is leaving the company. */
  accounts = {};
  /** Every reply of the token endpoint. */
  issued = [];
  /** If set, it may change each such reply on its way out. */
  tamper;
  isDown = false;
  key = newSigningKey();

  static async start() {
    const self = new OpenIdProvider();
    self.server = http.createServer((request, reply) => {
      if (self.isDown) return reply.writeHead(503).end('{"error": "invalid_grant"}');
      return self.handle(request, reply);
    });
    await once(self.server.listen(0, '127.0.0.1'), 'listening');
    self.issuer = `http://localhost:${self.server.address().port}`;
    return self;
  }

  /** Starts it afresh, with `this.key`. Grants and sessions stay. */
  configure({ redirect = this.redirect, client, ...settings } = {}) {
    this.redirect = redirect;
    const provider = new Provider(this.issuer, {
      clients: [{
        client_id: CLIENT_ID,
        client_secret: CLIENT_SECRET,
        redirect_uris: [redirect],
        grant_types: ['authorization_code', 'refresh_token'],
        id_token_signed_response_alg: this.key.kty === 'EC' ? 'ES256' : 'RS256',
        ...client,
      }],
      jwks: { keys: [this.key] },
      cookies: { keys: ['cookie key'] },
      claims: { email: ['email', 'email_verified'], profile: ['preferred_username'], groups: ['groups'] },
      pkce: { required: () => true },
      rotateRefreshToken: true,
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 3600, Grant: 3600, IdToken: 3600, Interaction: 3600, RefreshToken: 3600, Session: 3600 },
      findAccount: (_, sub) => this.accounts[sub] && { accountId: sub, claims: () => ({ sub, ...this.accounts[sub] }) },
      renderError: (context, error) => { context.body = error; },
      ...settings,
    });
    provider.use(async (context, next) => {
      if (context.path.startsWith('/interaction/')) return this.#interact(provider, context);
      await next();
      if (context.path !== '/token' || context.status !== 200) return;
      this.issued.push({ ...context.body, account: context.oidc.account.accountId });
      this.tamper?.(context.body);
    });
    this.handle = provider.callback();
  }

  async #interact(provider, context) {
    const { session, params } = await provider.interactionDetails(context.req, context.res);
    const accountId = session?.accountId ?? context.query.account;
    if (!accountId) {
      context.body = LOGIN_PAGE;
      return;
    }
    const grant = new provider.Grant({ accountId, clientId: CLIENT_ID });
    grant.addOIDCScope(params.scope);
    const result = this.accounts[accountId]
      ? { login: { accountId }, consent: { grantId: await grant.save() } }
      : { error: 'access_denied', error_description: `<b>${accountId}</b> does not work here` };
    context.redirect(await provider.interactionResult(context.req, context.res, result));
  }

  /** Does what a browser would from the provider's page on, and gives the query that it comes back with. */
  async authorise(url, account) {
    const cookies = new Map();
    while (url.startsWith(this.issuer)) {
      const cookie = [...cookies.values()].join('; ');
      const address = url.includes('/interaction/') ? `${url}?account=${account}` : url;
      const reply = await fetch(address, { redirect: 'manual', headers: { cookie } });
      for (const line of reply.headers.getSetCookie()) cookies.set(line.split('=')[0], line.split(';')[0]);
      const text = await reply.text();
      if (!reply.headers.has('location')) throw new Error(`the provider answered ${reply.status}: ${text}`);
      url = new URL(reply.headers.get('location'), url).href;
    }
    return Object.fromEntries(new URL(url).searchParams);
  }

  stop() {
    this.server.close();
    this.server.closeAllConnections();
  }
}
