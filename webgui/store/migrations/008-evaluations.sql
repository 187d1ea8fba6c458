-- Each record is JSON: what `kennel eval` was asked to measure, and its result or its failure.
CREATE TABLE evaluations (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    record TEXT NOT NULL
);
