-- People and groups. Ids are random, so that none is issued again, even after a restore. People
-- have those from 2^52 up.
-- A restore of an older backup may have made this table and `grants`, to keep what they forbid.
CREATE TABLE IF NOT EXISTS principals (
    id INTEGER PRIMARY KEY,
    is_group INTEGER NOT NULL,
    name TEXT NOT NULL,
    record TEXT NOT NULL, -- JSON: the rest of webgui/access/people.h's struct principal
    UNIQUE (is_group, name)
);
INSERT OR IGNORE INTO principals VALUES (1, 1, 'everyone', '{}');

-- As last known, whether or not a provider's word has lapsed. `everyone` is left out.
CREATE VIEW memberships AS
SELECT p.id AS person_id, p.name AS person, g.id AS group_id, g.name AS group_name
FROM principals p, json_each(p.record, '$.groups') j JOIN principals g ON g.id = j.value
UNION
SELECT p.id, p.name, g.id, g.name
FROM principals p, json_each(p.record, '$.provided_groups') j JOIN principals g ON g.id = j.value;

-- Those who made keys through a proxy's sign-on become people. Every other key is a service's.
INSERT OR IGNORE INTO principals
SELECT (1 << 52) + abs(random() % (1 << 51)), 0, owner,
       json_object('issuer', 'proxy', 'subject', owner, 'created_ms', min(created_ms))
FROM keys WHERE owner != '' GROUP BY owner;

ALTER TABLE keys ADD COLUMN person_id INTEGER NOT NULL DEFAULT 0;
UPDATE keys SET person_id = (SELECT id FROM principals WHERE NOT is_group AND name = owner)
WHERE owner != '';
DROP INDEX keys_by_name;
CREATE UNIQUE INDEX keys_by_name ON keys (person_id, name) WHERE revoked_ms = 0;

-- With neither id, a session is the admin token's.
ALTER TABLE sessions ADD COLUMN person_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN key_id INTEGER NOT NULL DEFAULT 0; -- that logged in
ALTER TABLE sessions ADD COLUMN is_link INTEGER NOT NULL DEFAULT 0; -- it opens a session, once

CREATE TRIGGER end_access_when_disabled AFTER UPDATE ON principals
WHEN json_extract(NEW.record, '$.disabled') BEGIN
    UPDATE keys SET revoked_ms = strftime('%s') * 1000 WHERE person_id = NEW.id AND revoked_ms = 0;
    DELETE FROM sessions WHERE person_id = NEW.id;
END;

CREATE TRIGGER end_access_when_removed AFTER DELETE ON principals BEGIN
    UPDATE keys SET revoked_ms = strftime('%s') * 1000 WHERE person_id = OLD.id AND revoked_ms = 0;
    DELETE FROM sessions WHERE person_id = OLD.id;
END;

-- The models and adapters that are not for everyone. A source's audience is in its own record.
CREATE TABLE IF NOT EXISTS grants (
    kind TEXT NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    record TEXT NOT NULL, -- JSON, as webgui/access/audience.h stores it
    PRIMARY KEY (kind, name)
);
