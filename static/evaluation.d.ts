// What the admin API answers about evaluations (docs/openapi.yaml).

interface Status {
  evaluations: Evaluation[];
}

interface Evaluation {
  name: string;
  settings: { source: string; models: string[]; lines: number };
  state: 'queued' | 'scoring' | 'done' | 'failed';
  progress: number;
  eta_ms: number;
  created_ms: number;
  error: Failure | null;
}

type LineGroup = 'all' | 'cross_file' | 'other';

interface Estimate {
  mean: number;
  low: number;
  high: number;
}

interface EvaluationEntry extends Partial<Record<LineGroup, Record<Measure, Estimate & { change?: Estimate }>>> {
  model: string;
  retrieval: boolean;
  latency_ms: { p50: number; p95: number };
  definitions?: { needed: number; retrieved: number };
  verdict?: Run['verdict'];
  reason?: string;
}

interface EvaluationResult {
  files_from: 'all' | 'held_out';
  files_left_out: number;
  groups: Partial<Record<LineGroup, { lines: number; files: number }>>;
  entries: EvaluationEntry[];
  examples: { path: string; line: number; before: string; expected: string; suggestions: string[] }[];
}
