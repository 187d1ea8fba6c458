-- Each record is JSON: where the forge is, how it adds sources, and its last list of repositories.
CREATE TABLE forges (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    record TEXT NOT NULL
);
