// What the scan's search for secrets finds and mistakes, beside other scanners:
//
//   node bench/secrets.js [FOLDER...]
//
// Each folder is scanned as it is, and its flagged files are counted; by default, Python's and Go's standard libraries.
// GITLEAKS and DETECT_SECRETS name those programs. LIST=1 prints each of Kennel's misses and alarms.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

import { readCorpus, writeTree } from '../tests/support/corpus.js';
import { fill, FORMS, PASSWORD_FORMS, PASSWORDS, VALUES } from '../tests/support/secret-forms.js';
import { bin, readJson, tempDir } from '../tests/support/server.js';

/** Model-written, and never used to change the scanner. Whoever does so moves them to FORMS, and writes others. */
const UNSEEN_FORMS = [
  'val webhookSecret: String get() = "@@"', 'static NSString *const kAppKey = @"@@";', 'my $auth_token = q{@@};',
  'config :app, secret_key_base: "@@"', 'variable "db_password" {\n  type    = string\n  default = "@@"\n}',
  '$env:NUGET_API_KEY = "@@"', 'set(SENTRY_TOKEN "@@" CACHE STRING "")', 'setenv PGPASSWORD @@', 'DEPLOY_KEY ?= @@',
  'apiKey :: Text\napiKey = "@@"', 'Sys.setenv(GITHUB_PAT = "@@")', '-define(SECRET, <<"@@">>).',
  'req.Header.Set("X-Api-Key", "@@")', 'requests.get(url, auth=("deploy", "@@"))', 'smtp.login("ops@shop.test", "@@")',
  'jwt.sign(claims, "@@")', 'new BasicAWSCredentials(id, "@@")', 'curl -u deploy:@@ https://ci.test',
  '//registry.test/:_authToken=@@', 'machine git.test login ci password @@', '@Value("${mail.password:@@}")',
  'flag.String("token", "@@", "for the API")', '<string name="maps_api_key" translatable="false">@@</string>',
  'buildConfigField "String", "API_SECRET", "\\"@@\\""', 'ENV.fetch("STRIPE_SECRET") { "@@" }',
  'signing_key: >-\n  @@', 'docker run -e MYSQL_ROOT_PASSWORD=@@ mysql', 'redis-cli -a @@ ping',
  'Dim strPwd As String = "@@"', 'if (req.query.token !== "@@") return deny();', 'stripe = Stripe("@@")',
  'DriverManager.getConnection(url, "app", "@@")', 'local hmac_key = [[@@]]',
  'db, _ := sql.Open("mysql", "app:@@@tcp(db)/app")',
];
const UNSEEN_PASSWORDS = ['Wint3r-is-c0ming', 'adminadmin', 'Shop#2019', 'correct horse battery staple', 'q7$Zr!p0'];
const SOURCE_FILE = /\.(py|go|c|h|s|sh|js)$/;

/** @type {(command: string, args: string[], cwd?: string) => string} */
const output = (command, args, cwd) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', maxBuffer: 1 << 30, stdio: ['ignore', 'pipe', 'ignore'] });

/** @type {Record<string, (folder: string) => Map<string, string>>} each gives its flagged files, and why */
const SCANNERS = {
  kennel(location) {
    const data = writeTree({ 'sources/code/source.json': JSON.stringify({ kind: 'folder', location }) });
    output(bin('kennel-sources'), ['--data', data, 'scan', 'code']);
    const files = Object.values(readCorpus(path.join(data, 'sources/code/corpus')));
    return new Map(files.filter(({ verdict }) => verdict === 'secret').map((file) => [file.path, file.reason]));
  },
};
const { GITLEAKS, DETECT_SECRETS, LIST } = process.env;
if (GITLEAKS) {
  SCANNERS.gitleaks = (folder) => {
    const report = path.join(tempDir(), 'report.json');
    output(GITLEAKS, ['dir', '.', '--exit-code', '0', '--report-path', report], folder);
    return new Map(readJson(report).map((/** @type {{ File: string }} */ finding) => [finding.File, '']));
  };
}
if (DETECT_SECRETS) {
  SCANNERS['detect-secrets'] = (folder) => {
    const { results } = JSON.parse(output(DETECT_SECRETS, ['-c', '1', 'scan', '--all-files', '--no-verify'], folder));
    return new Map(Object.keys(results).map((file) => [file, '']));
  };
}

/** The CPU seconds of this process's children so far. */
const childSeconds = () => fs.readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ').slice(13, 15)
  .reduce((sum, ticks) => sum + +ticks, 0) / 100;

/**
 * @param {string} title
 * @param {Record<string, string | Buffer>} files
 * @param {boolean} holdSecrets
 */
function measure(title, files, holdSecrets) {
  const folder = writeTree(files), names = Object.keys(files);
  const megabytes = Object.values(files).reduce((sum, text) => sum + text.length, 0) / 1e6;
  console.log(`${title}: ${names.length} files, ${megabytes.toFixed(1)} MB`);
  for (const [scanner, scan] of Object.entries(SCANNERS)) {
    const began = childSeconds(), flagged = scan(folder);
    const share = (100 * flagged.size / names.length).toFixed(1);
    console.log(`  ${scanner}: ${flagged.size} flagged (${share}%), ${(childSeconds() - began).toFixed(1)} CPU s`);
    for (const name of LIST && scanner === 'kennel' ? names.filter((each) => flagged.has(each) !== holdSecrets) : []) {
      const line = Number(flagged.get(name)?.match(/\d+/)?.[0] ?? 1);
      console.log(`    ${name}:${line}: ${String(files[name]).split('\n')[line - 1].trim().slice(0, 120)}`);
    }
  }
}

/** @type {(forms: string[], values: (form: string) => string[]) => Record<string, string>} */
const cases = (forms, values) => Object.fromEntries(
  forms.flatMap((form) => values(form).map((value) => fill(form, value))).map((text, i) => [`${i}.py`, text]));
const randomValues = (/** @type {string} */ form) => Object.values(VALUES).map((value) => value(form));

/** @type {(folder: string, pattern: RegExp) => Record<string, Buffer>} */
const filesIn = (folder, pattern) => Object.fromEntries(
  output('find', ['.', '-type', 'f', '-not', '-path', '*/site-packages/*', '-printf', '%P\\n'], folder).split('\n')
    .filter((name) => pattern.test(name)).map((name) => [name, fs.readFileSync(path.join(folder, name))]));

if (process.argv.length > 2) {
  for (const folder of process.argv.slice(2)) measure(folder, filesIn(folder, /./), false);
} else {
  measure('Random values, in forms that it was developed on', cases(FORMS, randomValues), true);
  measure('Random values, in unseen forms', cases(UNSEEN_FORMS, randomValues), true);
  measure('Chosen passwords, in forms that it was developed on', cases(PASSWORD_FORMS, () => PASSWORDS), true);
  const unseen = UNSEEN_FORMS.filter((form) => /passw|pwd|auth=|login|:@@@/i.test(form));
  measure('Unseen passwords, in unseen forms', cases(unseen, () => UNSEEN_PASSWORDS), true);
  const python = output('python3', ['-c', 'import sysconfig; print(sysconfig.get_path("stdlib"))']).trim();
  measure('Python\'s library', filesIn(python, SOURCE_FILE), false);
  measure('Go\'s library', filesIn(path.join(output('go', ['env', 'GOROOT']).trim(), 'src'), SOURCE_FILE), false);
}
