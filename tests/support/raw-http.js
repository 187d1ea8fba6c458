// Requests that fetch() will not make: any Host, any source address, a CA of the test's own, or bare bytes.
import { execFileSync } from 'node:child_process';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { tempDir } from './server.js';

/** Gives `{ status, headers, text }`. Options are those of Node's request(), and `body`. */
export function rawRequest(url, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const settings = { method: body ? 'POST' : 'GET', agent: false, ...options };
    (url.startsWith('https') ? https : http)
      .request(url, settings, (reply) => {
        text(reply).then((all) => resolve({ status: reply.statusCode, headers: reply.headers, text: all }), reject);
      })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

/** Sends the bytes to the URL's port, and gives all that comes back until the server closes. */
export function rawExchange(url, bytes) {
  const socket = net.connect(Number(new URL(url).port), '127.0.0.1');
  socket.write(bytes);
  return text(socket);
}

/** A self-signed certificate for 127.0.0.1: the paths `{ cert, key }`. */
export function selfSigned() {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => path.join(tempDir(), name));
  const flags = 'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test';
  const args = [...flags.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1', '-out', cert, '-keyout', key];
  execFileSync('openssl', args, { stdio: 'ignore' });
  return { cert, key };
}
