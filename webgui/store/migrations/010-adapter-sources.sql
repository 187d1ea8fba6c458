-- What weights were trained on. A row outlives its adapter, so that a file which is exported and
-- imported again keeps its limits. A source that was added after `since_ms` is another of that name.
CREATE TABLE adapter_sources (
    digest TEXT PRIMARY KEY,
    sources TEXT NOT NULL, -- a JSON list of names
    since_ms INTEGER NOT NULL
);

INSERT OR REPLACE INTO adapter_sources
SELECT digest, coalesce(json_extract(record, '$.settings.sources'), '[]'),
       coalesce(json_extract(record, '$.created_ms'), added_ms)
FROM adapters JOIN runs USING (name) WHERE origin = 'trained' AND json_valid(record);

-- The names of deleted runs, so that MODEL:RUN never comes to mean another adapter.
CREATE TABLE retired_names (name TEXT PRIMARY KEY COLLATE NOCASE);

INSERT OR IGNORE INTO retired_names
SELECT subject FROM audit WHERE action = 'run_removed' AND subject IS NOT NULL;

CREATE TRIGGER retire_name AFTER DELETE ON runs BEGIN
    INSERT OR IGNORE INTO retired_names VALUES (OLD.name);
END;
