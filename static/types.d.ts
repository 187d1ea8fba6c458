// What the admin API answers (docs/openapi.yaml), and the libraries that index.html loads.

interface Window {
  Chart: any;
  CodeMirror: any;
  marked: any;
  DOMPurify: any;
}

type Role = 'completion' | 'chat' | 'embedding' | 'edit';

interface Session {
  name: string;
  role: 'admin' | 'viewer' | 'user';
  single_sign_on: boolean;
  keys_required: boolean;
  anonymous_usage: boolean;
  public_url: string | null;
}

/** A remedy that a button can apply. */
interface Action {
  label: string;
  method: string;
  path: string;
  body?: object;
  /** In place of a call: a page of this UI. */
  page?: string;
  /** The same in a terminal. */
  command?: string;
}

/** The models that can be asked, each role's default first, and what the defaults can do once that is known. */
interface Offer extends Record<Role, string[]> {
  chat_context?: number;
  chat_tools?: boolean;
  completion_fim?: boolean;
  edit_format?: 'zeta' | 'zeta2' | 'sweep' | null;
}

interface ModelOptions {
  roles: Role[];
  context: number | null;
  gpus: string[];
  pinned: boolean;
  idle_timeout_ms: number | null;
  engine?: string | null;
  upstream_model?: string;
  allow_sources?: boolean;
  fim_family?: string;
  parallel?: number;
}

interface Alias {
  name: string;
  target: string | null;
  pending: string | null;
  fallback: string | null;
  message: string | null;
  error: string | null;
}

interface Failure {
  kind: string;
  time_ms: number;
  message: string;
  stderr_tail: string;
}

interface Model {
  name: string;
  source: string;
  roles: Role[];
  default_for: Role[];
  options: ModelOptions;
  endpoint: { url: string; key_set: boolean } | null;
  phase: string;
  progress: number;
  message: string;
  detail: string;
  since_progress_ms: number;
  eta_ms: number | null;
  bytes_per_second: number | null;
  done_bytes: number | null;
  total_bytes: number | null;
  error: string | null;
  cause: string | null;
  remedy: string | null;
  action: Action | null;
  last_failure: Failure | null;
  notes: string[];
  degraded: boolean;
  stand_in: boolean;
  pinned: boolean;
  busy: boolean;
  path: string | null;
  job: string;
  device: string | null;
  context: number;
  quantization: string | null;
  planned_bytes: number;
  planned_gpu_bytes: number;
  used_gpu_bytes: number | null;
  warm_people: number | null;
}

interface Device {
  id: string;
  kind: 'cpu' | 'gpu';
  backend?: string;
  name: string;
  total_bytes: number;
  other_bytes: number;
  budget_bytes: number;
  planned_bytes: number;
  available_bytes: number;
  utilization_percent?: number | null;
  temperature_c?: number | null;
  models: { name: string; weights_bytes: number; cache_bytes: number; compute_bytes: number; total_bytes: number }[];
}

interface Job {
  name: string;
  policy: string | null;
  state: string;
  pid: number | null;
  started_ms: number | null;
  restarts: number;
  waiting_for: string | null;
  error: string | null;
  last_exit: null | {
    time_ms: number;
    code: number | null;
    signal: number | string | null;
    requested: boolean;
    stalled: boolean;
    oom_kills: number;
  };
}

interface ServerEvent {
  time_ms: number;
  level: 'info' | 'warning' | 'error';
  kind: string;
  model: string | null;
  message: string;
  details: null | {
    planned_bytes?: number;
    free_bytes?: number;
    wanted_bytes?: number | null;
    cause?: string;
    done?: string;
  };
}

interface Problem {
  level: 'error' | 'warning';
  kind: string;
  subject: string;
  message: string;
}

interface Health {
  level: 'ok' | 'empty' | 'busy' | Problem['level'];
  summary: string;
  problems: Problem[];
}

interface Status {
  health: Health;
  version: string;
  time_ms: number;
  models: Model[];
  aliases: Alias[];
  jobs: Job[];
  devices: Device[];
  warnings: { kind: string; message: string; count: number; time_ms: number }[];
  events: ServerEvent[];
}

interface Minute {
  time_ms: number;
  completion: number;
  chat: number;
  embedding: number;
  failed: number;
  p50_ms: number | null;
  p95_ms: number | null;
}

interface Fit {
  verdict: 'fits' | 'fits_after_evicting' | 'needs_more' | 'unknown';
  message: string;
  error?: string | null;
  notes?: string[];
  stops?: string[];
  lowers?: string[];
  context?: number;
  needed_bytes?: number;
  largest_context?: number;
  plan?: null | {
    devices: {
      id: string;
      weights_bytes: number;
      kv_cache_bytes: number;
      host_cache_bytes: number;
      total_bytes: number;
      free_bytes: number;
    }[];
  };
}

interface CatalogueEntry {
  name: string;
  description: string;
  licence: string;
  roles: Role[];
  download_bytes: number;
  assigned_as: string | null;
  fit: Fit | null;
}

interface Key {
  id: number;
  name: string;
  owner: string | null;
  hint: string;
  created_ms: number;
  expires_ms: number | null;
  last_used_ms: number | null;
  requests_per_minute: number | null;
  max_concurrent: number | null;
  answered_ms?: number | null;
  last_failure?: null | { time_ms: number; request: string; status: number; message: string };
}

/** What a page is given. `signal` aborts when the user leaves it. */
interface PageContext {
  session: Session;
  isAdmin: boolean;
  signal: AbortSignal;
  /** What the address names. An element with `data-subject` shows it, and is scrolled to. */
  parameter: string;
  /** The page's own, which lasts until a reload or a log-out. */
  memory: Record<string, any>;
}
