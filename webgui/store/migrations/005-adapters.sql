CREATE TABLE adapters (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    model TEXT NOT NULL COLLATE NOCASE,
    origin TEXT NOT NULL, -- 'trained' or 'imported'
    bytes INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    digest TEXT NOT NULL,
    added_ms INTEGER NOT NULL
);

-- A model's last row says what serves its plain name, and rolling back deletes that row.
CREATE TABLE activations (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL COLLATE NOCASE,
    adapter TEXT COLLATE NOCASE, -- NULL is none
    time_ms INTEGER NOT NULL
);

CREATE TRIGGER forget_activations AFTER DELETE ON adapters BEGIN
    DELETE FROM activations WHERE adapter = OLD.name;
END;
