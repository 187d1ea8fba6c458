// What the admin API answers about worker hosts.

interface Replica {
  model: string;
  phase: string;
  progress: number;
  message: string;
  context: number;
  running: number;
  notes: string[];
}

interface WorkerHost {
  name: string;
  state: 'up' | 'leaving' | 'lost';
  address: string;
  token: string | null;
  version: string;
  last_contact_ms: number;
  gpu_error: string | null;
  devices: Device[];
  models: Replica[];
  missing_adapters: { name: string; phase: string; progress: number; error: string | null }[];
}

interface JoinToken {
  name: string;
  created_ms: number;
  hosts: string[];
}

interface Model {
  placement: { hosts: string[] | null; replicas: number | null; on_server: boolean; movable: boolean };
  replicas: { host: string; phase: string }[];
}

interface Status {
  hosts: WorkerHost[];
}
