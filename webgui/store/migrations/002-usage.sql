CREATE TABLE usage (
    day TEXT NOT NULL, -- in UTC
    user TEXT NOT NULL,
    model TEXT NOT NULL,
    language TEXT NOT NULL,
    kind TEXT NOT NULL,
    answered INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    completion_tokens INTEGER NOT NULL,
    first_token_ms REAL NOT NULL, -- summed over the answered requests, as is the next
    total_ms REAL NOT NULL,
    shown INTEGER NOT NULL,
    accepted INTEGER NOT NULL,         -- of those shown
    accepted_unshown INTEGER NOT NULL, -- from plugins that do not say what they showed
    PRIMARY KEY (day, user, model, language, kind)
) WITHOUT ROWID;
