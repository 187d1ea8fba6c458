-- Secrets are random, so a fast hash of each is all that is kept.
CREATE TABLE keys (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    owner TEXT,                           -- who made it for themselves, by single sign-on
    hash TEXT NOT NULL UNIQUE,
    hint TEXT NOT NULL,                   -- its last characters, to tell keys apart
    created_ms INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL,          -- 0 is never, here and below
    last_used_ms INTEGER NOT NULL DEFAULT 0,
    revoked_ms INTEGER NOT NULL DEFAULT 0,
    requests_per_minute INTEGER NOT NULL, -- 0 is no limit, here and below
    max_concurrent INTEGER NOT NULL
);
CREATE UNIQUE INDEX keys_by_name ON keys (name) WHERE revoked_ms = 0;

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    admin_hash TEXT NOT NULL, -- of the admin token at the time: a new token ends the session
    expires_ms INTEGER NOT NULL
);
