/* A source's folder, DATA/sources/NAME/, and how kennel-sources reports on it.
 *
 *   kennel-sources --data DIR scan NAME [--no-fetch]
 *       Fetches the source, scans it and publishes its corpus. Exits 0, or EXIT_NO_RETRY with the
 *       last corpus kept, less what the overrides now keep out. --no-fetch scans what was fetched
 * before, as after a new override. kennel-sources --data DIR key NAME Prints the public half of the
 * source's deploy key, which it makes if there is none.
 */
#pragma once

#include "lib/corpus/overrides.h"

/* Written by the web process. */
#define SOURCE_SETTINGS "source.json"
#define SOURCE_TOKEN "token"           /* for HTTPS; mode 0600 */
#define SOURCE_DEPLOY_KEY "deploy_key" /* for SSH; mode 0600; the public half is deploy_key.pub */
#define SOURCE_NEW_UPLOAD "upload.new" /* an archive, for SOURCE_ARCHIVE with no location */
/* Written by kennel-sources. */
#define SOURCE_UPLOAD "upload" /* the last of those that could be scanned, or else the first */
#define SOURCE_KNOWN_HOSTS "known_hosts" /* the first host key seen; remove it for another */
#define SOURCE_FILES "files"             /* what was cloned or unpacked */
#define SOURCE_CORPUS "corpus"           /* see corpus.h */

#define SOURCE_FORMAT 1
#define SOURCE_MAX_SETTINGS_BYTES (64 * MIB)

/* DATA/sources/NAME/FILE, or the folder for a NULL file; the caller frees it. */
char *source_path(const char *data_dir, const char *name, const char *file) NEVER_NULL;

/* source.json is
 *   {"format": 1, "kind": "folder" | "git" | "archive", "location": absolute path or URL,
 *    "branch"?, "username"? (goes with the token), "host_key"? ("ssh-ed25519 AAAA...": the only one
 *    accepted), "encoding"? (of files that are not UTF-8), "overrides"? and "exclusions"?: as in
 * overrides.h} and may hold other keys. A git source's location may be the path of a repository. */
enum source_kind { SOURCE_FOLDER, SOURCE_GIT, SOURCE_ARCHIVE, N_SOURCE_KINDS };

struct source_settings {
    enum source_kind kind;
    const char *location, *branch, *username, *host_key, *encoding; /* each may be NULL */
    struct overrides overrides;
};

/* Checks everything that can be checked offline; a URL that holds a password is refused. The
 * strings point into `json`. Free `overrides.items`, after a failure too. */
int source_settings_from_json(const struct json *json, struct source_settings *settings,
                              struct err *err);
/* Whether the text has the form of an https://, http://, ssh:// or user@host:path URL. */
bool source_is_git_url(const char *location);

/* DATA/run/sources/NAME.json is a struct progress_file, whose phases are "fetching", "scanning",
 * "done" and "failed". It ends with "revision", and with "summary" (corpus_summary) if the corpus
 * has been replaced. */

/* Writes one corpus of the named sources' accepted files, less what their
 * overrides now keep out. A file that is a near duplicate of one in
 * another source is left out, so that none crosses the split. */
int source_snapshot(const char *data_dir, const char *const *names, size_t n_names,
                    const char *path, struct err *err);
