// A model hub on loopback, with the real one's routes, and faults that a test can switch on.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const gitBlob = (bytes) => createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
const isLarge = (name) => /\.(gguf|safetensors)$/i.test(name);

function filesUnder(folder, prefix = '') {
  return fs.readdirSync(folder).flatMap((name) => {
    const file = path.join(folder, name);
    return fs.statSync(file).isDirectory()
      ? filesUnder(file, `${prefix}${name}/`)
      : [[prefix + name, fs.readFileSync(file)]];
  });
}

/** What `add()` takes for 15 TiB, in parts that plain HTTP can carry. */
export const HUGE_MODEL = [
  Object.fromEntries(Array.from({ length: 384 }, (_, i) => [`m-${`${i + 1}`.padStart(5, '0')}-of-00384.gguf`, 'x'])),
  { size: 40 * 2 ** 30 },
];

export class MockHub {
  /** Every request: `{ url, headers, repo, file }`, where `file` is set for a download. */
  requests = [];
  /** The status for a repository that was not added; a company's mirror gives 403. */
  unknownStatus = 403;
  /** A GGUF or safetensors file stops at this fraction of its bytes, until the field is raised. */
  holdAt = 1;
  /** The pace of those files. */
  bytesPerSecond = Infinity;
  /** The connection of such a file is cut after this many bytes of each reply. */
  cutAfter = Infinity;
  ignoresRange = false;
  /** Part of every ETag. */
  etagVersion = 1;
  pageSize = 1000;
  /** The token that downloads need, as those of a gated repository do. */
  gatedBy;
  /** Another hub's URL, to which large files are redirected. */
  redirectTo;
  /** `(request, response) => true` takes a request over. */
  intercept;

  #repos = new Map();

  /** `prefix` is a path that every route lies under, and `tls` is `{ key, cert }`. Use `url` as HF_ENDPOINT. */
  static async start({ prefix = '', tls } = {}) {
    const hub = Object.assign(new MockHub(), { prefix });
    const handle = (request, response) => hub.#handle(request, response);
    hub.server = (tls ? https.createServer(tls, handle) : http.createServer(handle)).listen(0, '127.0.0.1').unref();
    await once(hub.server, 'listening');
    hub.url = `${tls ? 'https' : 'http'}://127.0.0.1:${hub.server.address().port}${prefix}`;
    return hub;
  }

  /**
   * Serves a repository. `content` is the path of one file or of a folder, or an object of Buffers and
   * strings by name. `listed` overrides what the listing says of large files: `{ size, sha256 }`.
   */
  add(repo, content, listed = {}) {
    const fromDisk = () =>
      fs.statSync(content).isDirectory() ? filesUnder(content) : [[path.basename(content), fs.readFileSync(content)]];
    const files = (typeof content === 'string' ? fromDisk() : Object.entries(content)).map(([name, data]) => {
      const bytes = Buffer.from(data);
      return {
        name,
        bytes,
        size: bytes.length,
        oid: gitBlob(bytes),
        ...(isLarge(name) && { sha256: sha256(bytes), ...listed }),
      };
    });
    this.#repos.set(repo, files);
    return this;
  }

  /** The requests for GGUF and safetensors files. */
  get downloads() {
    return this.requests.filter(({ file }) => file && isLarge(file));
  }

  stop() {
    this.server.closeAllConnections();
    return new Promise((resolve) => this.server.close(resolve));
  }

  #handle(request, response) {
    const url = new URL(request.url, this.url);
    const route = url.pathname.startsWith(`${this.prefix}/`)
      ? decodeURIComponent(url.pathname.slice(this.prefix.length))
      : '';
    const [, listedRepo, tree] = route.match(/^\/api\/models\/([^/]+\/[^/]+)(\/tree\/main)?$/) ?? [];
    const [, repo = listedRepo, file] = route.match(/^\/([^/]+\/[^/]+)\/resolve\/main\/(.+)$/) ?? [];
    this.requests.push({ url: request.url, headers: request.headers, repo, file });
    if (this.intercept?.(request, response)) return;

    const files = this.#repos.get(repo);
    if (!files)
      response.writeHead(repo ? this.unknownStatus : 404, { 'x-request-id': 'mock' }).end('no such repository');
    else if (file)
      this.#download(
        request,
        response,
        route,
        files.find(({ name }) => name === file),
      );
    else if (tree) this.#tree(url, response, files);
    else response.end(JSON.stringify({ siblings: files.map(asSibling) }));
  }

  #tree(url, response, files) {
    const start = Number(url.searchParams.get('cursor'));
    const end = start + this.pageSize;
    url.searchParams.set('cursor', end);
    if (end < files.length) response.setHeader('link', `<${url}>; rel="next"`);
    response.end(JSON.stringify(files.slice(start, end).map(asTreeEntry)));
  }

  #download(request, response, route, file) {
    if (this.gatedBy && request.headers.authorization !== `Bearer ${this.gatedBy}`) {
      const headers = { 'x-error-code': 'GatedRepo', 'x-error-message': 'Access to this model is restricted.' };
      response.writeHead(request.headers.authorization ? 403 : 401, headers).end();
    } else if (!file) {
      response.writeHead(404, { 'x-error-code': 'EntryNotFound' }).end();
    } else if (this.redirectTo && file.sha256) {
      response.writeHead(302, { location: `${this.redirectTo}${encodeURI(route)}?signature=secret` }).end('Found');
    } else {
      const etag = `"${file.oid}-${this.etagVersion}"`;
      const honoursRange = !this.ignoresRange && (request.headers['if-range'] ?? etag) === etag;
      const start = Number(honoursRange && request.headers.range?.match(/^bytes=(\d+)-$/)?.[1]) || 0;
      const { length } = file.bytes;
      const range = start && { 'content-range': `bytes ${start}-${length - 1}/${length}` };
      response.writeHead(start ? 206 : 200, { etag, 'content-length': length - start, ...range });
      if (file.sha256) this.#sendPaced(response, file.bytes, start);
      else response.end(file.bytes.subarray(start));
    }
  }

  async #sendPaced(response, bytes, start) {
    for (let at = start; at < bytes.length;) {
      if (response.destroyed) return;
      if (at - start >= this.cutAfter) return response.destroy();
      const end = Math.min(
        at + Math.ceil(this.bytesPerSecond / 50),
        start + this.cutAfter,
        Math.floor(bytes.length * this.holdAt),
      );
      if (end > at) await new Promise((resolve) => response.write(bytes.subarray(at, end), resolve));
      at = Math.max(at, end);
      if (at < bytes.length) await sleep(20, undefined, { ref: false });
    }
    response.end();
  }
}

function asTreeEntry({ name, size, oid, sha256: hash }) {
  return { type: 'file', path: name, size, oid, ...(hash && { lfs: { oid: hash, size } }) };
}

function asSibling({ name, size, oid, sha256: hash }) {
  return { rfilename: name, size, blobId: oid, ...(hash && { lfs: { sha256: hash, size } }) };
}
