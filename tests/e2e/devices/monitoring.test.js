// The alert rules and their page must name only what a real server emits.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { parse } from 'yaml';
import { Server, root, tinyModel } from '../../support/server.js';

const read = (file) => fs.readFileSync(path.join(root, file), 'utf8');
const rules = parse(read('deploy/prometheus-alerts.yml')).groups.flatMap((group) => group.rules);
const page = read('docs/monitoring.md');
let server, metrics;

before(async () => {
  server = await Server.ready({ models: [tinyModel('tiny', '--fim', '--context', '512')] });
  assert.equal((await server.post('/v1/completions', { prompt: 'a', max_tokens: 1 })).status, 200);
  metrics = (await server.call('/metrics', { key: server.token('metrics') })).text;
});
after(() => server?.stop());

const samplesOf = (name) => metrics.split('\n').filter((line) => line.split(/[{ ]/)[0] === name);

test('every metric, label and label value in the alert rules is served', () => {
  for (const { alert, expr, annotations } of rules) {
    const selectors = [...expr.matchAll(/(kennel_\w+)(?:\{(.*?)\})?/g)];
    assert.ok(selectors.length > 0 || expr.startsWith('up{'), alert);
    const shown = [...JSON.stringify(annotations).matchAll(/\$labels\.(\w+)/g)].map(([, label]) => `${label}="`);
    for (const [, name, matchers = ''] of selectors) {
      const matched = [...matchers.matchAll(/(\w+)(!?=|[!=]~)(".*?")/g)]
        .map(([, label, operator, value]) => `${label}=${operator.endsWith('=') ? value : '"'}`);
      const labels = [...shown, ...matched];
      const served = samplesOf(name).some((line) => labels.every((label) => line.includes(label)));
      assert.ok(served, `${alert} needs ${name} with ${labels.join(', ')}`);
    }
  }
});

test('the page lists every alert, and exactly the metrics that are served', () => {
  for (const { alert } of rules) assert.ok(page.includes(`\`${alert}\``), alert);
  const served = [...metrics.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
  const listed = new Set([...page.matchAll(/`(kennel_\w+)`/g)].map(([, name]) => name));
  assert.deepEqual([...listed].sort(), served.sort());
});
