-- Hosts themselves are not stored: each tells the server what it runs whenever it joins.
CREATE TABLE join_tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL COLLATE NOCASE,
    hash TEXT NOT NULL UNIQUE,
    created_ms INTEGER NOT NULL,
    revoked_ms INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX join_tokens_by_name ON join_tokens (name) WHERE revoked_ms = 0;

-- A model with no row runs on every host that it fits.
CREATE TABLE placements (
    model TEXT PRIMARY KEY COLLATE NOCASE,
    rule TEXT NOT NULL -- JSON, with the keys of PATCH /admin/api/models/{name}/placement
);
