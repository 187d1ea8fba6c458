-- Each person's refresh token from the OpenID provider, and when to ask about them next.
CREATE TABLE oidc_grants (
    person_id INTEGER PRIMARY KEY,
    refresh_token TEXT NOT NULL,
    due_ms INTEGER NOT NULL
);
CREATE INDEX oidc_grants_by_due ON oidc_grants (due_ms);
