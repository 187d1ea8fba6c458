// What the admin API answers about indexes and retrieval (docs/openapi.yaml).

interface Source extends Audience {
  warning: string | null;
  index: {
    state: 'none' | 'queued' | 'indexing' | 'ready' | 'failed';
    progress: number;
    summary: { files: number; lines: number; definitions: number; bytes: number; indexed_ms: number } | null;
    error: { cause: string; remedy: string } | null;
  };
  vectors: {
    state: 'off' | 'queued' | 'embedding' | 'ready' | 'failed';
    progress: number;
    error: { cause: string; remedy: string } | null;
  };
}

interface RunPlan {
  warning: string | null;
}

interface UsableSource {
  name: string;
  indexed: boolean;
}

interface Passage {
  source: string;
  path: string;
  url?: string;
  first_line: number;
  last_line: number;
  reason: 'match' | 'definition' | 'similar';
  names: string[];
  text: string;
}

interface Repository {
  path: string;
  private: boolean;
  fork: boolean;
  archived: boolean;
  empty: boolean;
  source: string | null;
}

interface Forge extends Audience {
  name: string;
  kind: 'github' | 'gitlab' | 'gitea';
  url: string;
  owner: string;
  has_token: boolean;
  has_webhook: boolean;
  adds_new: boolean;
  opens_private: boolean;
  listed_ms: number;
  delivered_ms: number;
  n_sources: number;
  n_repositories: number;
  repositories?: Repository[];
  error: { cause: string; remedy: string } | null;
}
