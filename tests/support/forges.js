// GitHub, GitLab and Gitea as their manuals describe them: lists in pages, refusals, git over HTTP, and webhooks.
import { execFileSync, spawn } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { writeTree } from './corpus.js';

const ROOTS = { github: '/api/v3/orgs', gitlab: '/api/v4/groups', gitea: '/api/v1/orgs' };
const PAGE = 2;
const git = (folder, ...args) =>
  execFileSync('git', ['-C', folder, '-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args]);

export class MockForge {
  token = 'made-up-forge-token';
  repositories = [];
  /** The addresses that its API was asked for. */
  asked = [];
  /** [status, headers, body], with which the next calls of its API are answered. */
  refusals = [];

  static async start(context, kind, owner) {
    const forge = Object.assign(new MockForge(), { kind, owner });
    const server = http.createServer((request, response) => forge.answer(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    context.after(() => server.close().closeAllConnections());
    forge.url = `http://127.0.0.1:${server.address().port}`;
    return forge;
  }

  /** Without files it has no commits. */
  create(name, files, traits = {}) {
    const repository = { id: 100 - this.repositories.length, name, isPrivate: true, ...traits };
    this.repositories.push(repository);
    if (files) this.push(repository, files);
    return repository;
  }

  push(repository, files) {
    repository.folder = writeTree(files, repository.folder);
    git(repository.folder, '-c', 'init.defaultBranch=main', 'init', '-q');
    git(repository.folder, 'add', '.');
    git(repository.folder, 'commit', '-qm', 'change');
  }

  shown({ id, name, isPrivate, fork = false, archived = false, folder }) {
    const [path, common] = [`${this.owner}/${name}`, { id, archived, default_branch: 'main' }];
    if (this.kind !== 'gitlab') {
      const own = this.kind === 'gitea' && { empty: !folder };
      return { ...common, ...own, full_name: path, private: isPrivate, fork, clone_url: 'https://elsewhere.invalid/x' };
    }
    const visibility = isPrivate ? 'internal' : 'public';
    const parent = fork && { forked_from_project: {} };
    return { ...common, ...parent, path_with_namespace: path, visibility, empty_repo: !folder };
  }

  answer(request, response) {
    const url = new URL(request.url, this.url);
    if (!url.pathname.startsWith('/api/')) return this.serveGit(url, request, response);
    this.asked.push(url);
    const [status, headers, body] = this.refusals.shift() ?? this.list(url, request);
    response.writeHead(status, headers).end(JSON.stringify(body));
  }

  list(url, request) {
    const root = this.isUser ? ROOTS[this.kind].replace(/\w+$/, 'users') : ROOTS[this.kind];
    if (request.headers.authorization !== `Bearer ${this.token}`) return [401, {}, { message: 'Bad credentials' }];
    if (url.pathname !== `${root}/${encodeURIComponent(this.owner)}/${this.kind === 'gitlab' ? 'projects' : 'repos'}`)
      return [404, {}, { message: 'Not Found' }];
    const page = Number(url.searchParams.get('page') ?? 1);
    const to = (number, relation) => `<https://behind-a-proxy.invalid/list?per_page=2&page=${number}>; rel="${relation}"`;
    const next = page * PAGE < this.repositories.length ? [to(page + 1, 'next')] : [];
    const links = [to(1, 'first'), ...next, to(9, 'last')];
    const items = this.repositories.slice((page - 1) * PAGE, page * PAGE).map((each) => this.shown(each));
    return [200, { link: links.join(', ') }, items];
  }

  serveGit(url, request, response) {
    if (!atob(request.headers.authorization?.slice('Basic '.length) ?? '').endsWith(`:${this.token}`))
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    const folder = this.repositories.find(({ name }) => url.pathname.startsWith(`/${this.owner}/${name}.git/`))?.folder;
    if (!folder) return response.writeHead(404).end();
    const lists = request.method === 'GET';
    response.writeHead(200, { 'content-type': `application/x-git-upload-pack-${lists ? 'advertisement' : 'result'}` });
    if (lists) response.write('001e# service=git-upload-pack\n0000');
    const child = spawn('git', ['upload-pack', '--stateless-rpc', ...lists ? ['--advertise-refs'] : [], folder]);
    request.pipe(child.stdin).on('error', () => {});
    child.stdout.pipe(response);
  }

  /** What fetch() needs to deliver a push. */
  delivery(repository, secret, { ref = 'refs/heads/main', asForm = false, ...more } = {}) {
    const member = this.kind === 'gitlab' ? 'project' : 'repository';
    const json = JSON.stringify({ ref, [member]: this.shown(repository), ...more });
    const body = asForm ? `${new URLSearchParams({ payload: json })}` : json;
    const signed = (key, text, encoding) => createHmac('sha256', key).update(text).digest(encoding);
    const key = Buffer.from(secret.slice('whsec_'.length), 'base64');
    const standard = `v1,old v1,${signed(key, `a1.7.${body}`, 'base64')}`;
    const headers = this.kind === 'gitlab'
      ? { 'webhook-id': 'a1', 'webhook-timestamp': '7', 'webhook-signature': standard }
      : { 'x-hub-signature-256': `sha256=${signed(secret, body, 'hex')}` };
    return { method: 'POST', headers, body };
  }
}
