// Runs tests/crowd against a server of its own, which runs no model.
import fs from 'node:fs';
import path from 'node:path';
import { run, Server, tempDir, tinyModel, tool } from './server.js';
import { issueToken } from './worker-host.js';

/** `settings` are crowd's, with `users` for how many keys share the streams. Gives each round's figures. */
export async function runCrowd({ users, ...settings }) {
  const env = { KENNEL_NO_LOCAL_MODELS: '1' };
  const server = await Server.start({ models: [tinyModel('tiny', '--fim')], env });
  try {
    await server.untilStatus('the model\'s card', ({ models }) => models[0].path);
    const issue = async (_, user) => (await server.admin('POST', '/keys', { name: `user-${user}` })).body.key;
    const keys = await Promise.all(Array.from({ length: users }, issue));
    const file = path.join(tempDir(), 'crowd.json');
    const about = { port: Number(new URL(server.url).port), web_pid: server.address.pid };
    fs.writeFileSync(file, JSON.stringify({ ...settings, ...about, keys, join_token: await issueToken(server) }));
    const { code, stdout, stderr } = await run(tool('crowd'), [file]);
    if (code !== 0 || stderr) throw new Error(`crowd ended with ${code}: ${stderr}`);
    const peak = fs.readFileSync(`/proc/${about.web_pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1];
    return { rounds: stdout.trim().split('\n').map((line) => JSON.parse(line)), peakBytes: 1024 * Number(peak) };
  } finally {
    await server.stop();
  }
}
