-- Each record is JSON: what the admin asked for, and how it last ended. The files that belong to a
-- row are in DATA/sources/NAME and DATA/adapters/NAME.
CREATE TABLE sources (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    record TEXT NOT NULL
);

CREATE TABLE runs (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    record TEXT NOT NULL
);
