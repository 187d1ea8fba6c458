-- A row whose origin is 'added' is served at every start. Any other row only keeps the options of a
-- model that a flag or a default brought, for whenever that model is assigned again.
CREATE TABLE assignments (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    source TEXT NOT NULL,
    source_kind TEXT NOT NULL,
    origin TEXT NOT NULL,
    options TEXT NOT NULL, -- JSON, with the keys of PATCH /admin/api/models/{name}
    added_ms INTEGER NOT NULL
);
