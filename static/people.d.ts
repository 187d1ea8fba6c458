// What /admin/api says of people, groups and grants.

/** null is no limit. */
interface Limits {
  requests_per_minute: number | null;
  max_concurrent: number | null;
  tokens_per_day?: number | null;
}

interface Group extends Limits {
  name: string;
  role: Session['role'] | null;
  flag_role: Session['role'] | null;
  members: number;
}

interface Person extends Limits {
  name: string;
  role: Session['role'] | null;
  disabled: boolean;
  issuer: string | null;
  confirmed_ms: number | null;
  lapsed: boolean;
  groups: string[];
  provided_groups: string[];
  effective: Limits & { role: Session['role'] | null; refused: string | null; tokens_today: number | null };
}

/** Who may use a source, a model or an adapter. */
interface Audience {
  limited: boolean;
  people: string[];
  groups: string[];
  keys: string[];
}

interface Session {
  person: boolean;
  account: Person | null;
  /** The key that logged in. Its secret is known only to the tab in which it was typed. */
  key: (Key & { key?: string }) | null;
}
