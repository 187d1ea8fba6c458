CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    event TEXT NOT NULL -- JSON, as the admin API gives it
);

CREATE TRIGGER keep_newest_events AFTER INSERT ON events
BEGIN
    DELETE FROM events WHERE id <= new.id - 1000;
END;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    time_ms INTEGER NOT NULL,
    actor TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT
);
