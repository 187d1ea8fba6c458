// What the admin API answers about fine-tuning (docs/openapi.yaml).

interface Status {
  sources: Source[];
  runs: Run[];
  adapters: Adapter[];
}

type Tally = Record<string, { files: number; bytes: number }>;

interface Source {
  name: string;
  kind: 'folder' | 'git' | 'archive';
  location: string | null;
  branch: string | null;
  username: string | null;
  host_key: string | null;
  encoding: string | null;
  has_token: boolean;
  public_key: string | null;
  state: 'awaiting upload' | 'queued' | 'fetching' | 'scanning' | 'ready' | 'failed';
  progress: number;
  refresh_every_ms: number;
  tried_ms: number;
  scanned_ms: number;
  summary: { train_files: number; train_bytes: number; held_out_files: number; verdicts: Tally; languages: Tally } | null;
  error: { cause: string; remedy: string } | null;
}

interface Override {
  pattern: string;
  action: 'include' | 'exclude';
  confirmed?: boolean;
}

interface SourceFile {
  path: string;
  verdict: string;
  reason: string;
  held_out: boolean;
}

type Measure = 'loss' | 'exact_match' | 'edit_similarity' | 'stop_rate';

interface Failure {
  cause: string;
  remedy: string;
  action?: { label: string; advice: string; page?: string };
}

/** How a predictor of edits has done. `lead` is the run's adapter's over it. */
interface Contender {
  model: string;
  exact_match: number;
  edits_right: number;
  false_alarms: number;
  lead?: { mean: number; low: number; high: number };
}

interface Run {
  name: string;
  model: string;
  state: 'queued' | 'preparing' | 'training' | 'stopping' | 'stopped' | 'evaluating' | 'done' | 'failed';
  message: string;
  progress: number;
  eta_ms: number;
  created_ms: number;
  elapsed_ms: number;
  device: string;
  settings: { sources: string[]; rank: number; task: 'completion' | 'edit' };
  best_step: number;
  every_ms: number;
  renew_at_ms: number | null;
  rivals: Contender[] | null;
  train_files: number;
  held_out_files: number;
  step: number;
  tokens: number;
  verdict: 'better' | 'no change' | 'worse' | null;
  base: Record<Measure, number> | null;
  tuned: (Record<Measure, number> & Contender) | null;
  difference: Record<Measure, { mean: number; low: number; high: number }> | null;
  lines: number | null;
  files: number | null;
  against: string | null;
  advice: string | null;
  error: Failure | null;
  lost_source: boolean;
  finished_ms: number;
  adapter_path: string | null;
  active: boolean;
}

interface Example {
  path: string;
  line: number;
  before: string;
  expected: string;
  base: string;
  tuned: string;
}

interface RunPlan {
  train_files: number;
  train_bytes: number;
  held_out_files: number;
  planned_bytes: number;
  device: string;
  note: string | null;
  doubt: string | null;
  refusal: string | null;
}

interface Adapter {
  name: string;
  model: string;
  id: string;
  origin: 'trained' | 'imported';
  task: 'completion' | 'edit';
  sources: string[] | null;
  limited: boolean;
  active: boolean;
  bytes: number;
}
