-- An empty string is none. An alias has a model, a next one, or both.
CREATE TABLE aliases (
    name TEXT PRIMARY KEY COLLATE NOCASE, -- may be a pattern
    model TEXT NOT NULL,
    adapter TEXT NOT NULL,
    next_model TEXT NOT NULL, -- it moves here once this model has passed its test batch
    next_adapter TEXT NOT NULL,
    added_ms INTEGER NOT NULL
);
