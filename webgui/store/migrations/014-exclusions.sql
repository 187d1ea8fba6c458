-- Content exclusion: one row, whose record has the patterns in their order. The first list names the
-- files in which keys and passwords are usually kept.
CREATE TABLE IF NOT EXISTS exclusions (
    name TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

INSERT OR IGNORE INTO exclusions VALUES ('server', json('{"patterns": [
    "*.env", ".env.*", "!.env.example", "!.env.sample", "!.env.template", ".envrc",
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".ssh/", ".gnupg/",
    ".netrc", ".pgpass", ".git-credentials", ".npmrc", ".pypirc", ".htpasswd",
    "**/.aws/credentials", "**/.kube/config", "**/.docker/config.json",
    "*.tfstate", "*.tfstate.backup"
]}'));
