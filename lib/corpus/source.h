/* A source's folder, DATA/sources/NAME/, and how kennel-sources reports on it.
 *
 *   kennel-sources --data DIR scan NAME [--no-fetch]
 *       Fetches the source, scans it and publishes its corpus. Exits 0, or EXIT_NO_RETRY with the
 *       last corpus kept. --no-fetch scans what was fetched before, as after a new override.
 *   kennel-sources --data DIR key NAME
 *       Prints the public half of the source's deploy key, which it makes if there is none.
 */
#pragma once

#include "lib/common/json.h"

/* Written by the web process. */
#define SOURCE_SETTINGS "source.json"
#define SOURCE_TOKEN "token"           /* for HTTPS; mode 0600 */
#define SOURCE_DEPLOY_KEY "deploy_key" /* for SSH; mode 0600; the public half is deploy_key.pub */
#define SOURCE_UPLOAD "upload"         /* the archive, for SOURCE_ARCHIVE with no location */
/* Written by kennel-sources. */
#define SOURCE_KNOWN_HOSTS "known_hosts" /* the first host key seen; remove it for another */
#define SOURCE_FILES "files"             /* what was cloned or unpacked */
#define SOURCE_CORPUS "corpus"           /* see corpus.h */

#define SOURCE_FORMAT 1
#define SOURCE_MAX_OVERRIDES 10000

/* DATA/sources/NAME/FILE, or the folder for a NULL file; the caller frees it. */
char *source_path(const char *data_dir, const char *name, const char *file) NEVER_NULL;

/* source.json is
 *   {"format": 1, "kind": "folder" | "git" | "archive", "location": absolute path or URL,
 *    "branch"?, "username"? (goes with the token), "host_key"? ("ssh-ed25519 AAAA...": the only one
 *    accepted), "overrides"?: [{"pattern": "vendor/ours", "action": "include" | "exclude"}]}
 * and may hold other keys. A pattern is a path or a glob, and covers everything under a folder that
 * it matches. The last one that matches decides. A file that holds a secret is included only by its
 * exact path. */
enum source_kind { SOURCE_FOLDER, SOURCE_GIT, SOURCE_ARCHIVE, N_SOURCE_KINDS };

struct source_override {
    const char *pattern;
    bool include;
};

struct source_settings {
    enum source_kind kind;
    const char *location, *branch, *username, *host_key; /* each may be NULL */
    struct source_override *overrides;
    size_t n_overrides;
};

/* Checks everything that can be checked offline; a URL that holds a password is refused. The
 * strings point into `json`. Release `overrides` with free(), after a failure too. */
int source_settings_from_json(const struct json *json, struct source_settings *settings,
                              struct err *err);
/* Whether the text has the form of an https://, http://, ssh:// or user@host:path URL. */
bool source_is_git_url(const char *location);

/* DATA/run/sources/NAME.json, published at most 5 times a second, is
 *   {"phase": "fetching" | "scanning" | "done" | "failed", "progress": 0..1, "detail", "pid",
 *    "time_ms"}
 * with "summary" (corpus_summary) and "revision" once done, and "code", "cause" and "remedy" once
 * failed. */

/* Writes one corpus of the named sources' accepted files. A file that is a near duplicate of one in
 * another source is left out, so that none crosses the split. */
int source_snapshot(const char *data_dir, const char *const *names, size_t n_names,
                    const char *path, struct err *err);
