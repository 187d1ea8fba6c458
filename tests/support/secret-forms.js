// Ways to write a credential into a file, with @@ for its value, and values to put there. Model-written.
import { createHash } from 'node:crypto';

/** The scanner was developed against these. */
export const FORMS = [
  'export DB_PASSWORD=@@', 'ENV API_TOKEN @@', 'ENV SECRET_KEY=@@', 'const apiToken: string = "@@";',
  '#define API_KEY "@@"', 'token = os.environ.get("API_TOKEN", "@@")', 'const key = process.env.API_KEY || \'@@\';',
  'static const char client_secret[] = "@@";', 'const API_TOKEN: &\'static str = "@@";', 'var authToken = []byte("@@")',
  'private static final String ACCESS_KEY =\n        "@@";', 'database:\n  password: @@', '{"apiKey": "@@"}',
  '- name: DB_PASSWORD\n  value: @@', '<add key="ApiKey" value="@@" />', '<password>@@</password>',
  'curl -H "Authorization: Bearer @@" https://api.test', 'get("https://api.test/v1?api_key=@@&q=1")',
  'dsn = "Server=db;User Id=sa;Password=@@;"', 'url = "postgres://app:@@@db.test/app"', 'client.setPassword("@@");',
  'define(\'AUTH_SECRET\', \'@@\');', ': "${DEPLOY_TOKEN:-@@}"', 'mysql --password=@@ app',
  'CREATE USER app IDENTIFIED BY \'@@\';', '$config[\'smtp_pass\'] = \'@@\';', '(def api-key "@@")',
  'connect(host, "@@")  # the API token',
];

/** Those of them in which a password that a person chose can be told from a name. */
export const PASSWORD_FORMS = [
  'export DB_PASSWORD=@@', 'DB_PASSWORD = "@@"', 'const password: string = \'@@\';', '#define WIFI_PASSWORD "@@"',
  'os.environ.get("DB_PASSWORD", "@@")', 'url = "postgres://app:@@@db.test/app"', 'client.setPassword("@@");',
  'dsn = "Server=db;User Id=sa;Password=@@;"', '{"password": "@@"}', 'CREATE USER app IDENTIFIED BY \'@@\';',
];
export const PASSWORDS = ['Summer2024!', 'hunter22', 'Tr0ub4dor&3', 'k#9Lm!x2$Qw'];

const bytes = (seed) => createHash('sha512').update(seed).digest();
const spell = (alphabet, length) => (seed) =>
  Array.from(bytes(seed).subarray(0, length), (byte) => alphabet[byte % alphabet.length]).join('');
const LOWER = 'abcdefghijklmnopqrstuvwxyz', DIGITS = '0123456789';

/** Each gives the same random value for the same seed. */
export const VALUES = {
  '32 hex': (seed) => bytes(seed).toString('hex', 0, 16),
  UUID: (seed) => bytes(seed).toString('hex', 0, 16).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
  '20 letters and digits': spell(LOWER + LOWER.toUpperCase() + DIGITS, 20),
  '24 small letters and digits': spell(LOWER + DIGITS, 24),
  '44 Base64': (seed) => bytes(seed).toString('base64url', 0, 32) + '=',
};

export const fill = (form, value) => `${form.replace('@@', () => value)}\n`;
