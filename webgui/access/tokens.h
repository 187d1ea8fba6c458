/* The server's own three secrets, each a file in the data directory: admin.token, worker.token and
 * metrics.token. A file that is replaced takes effect at the next call that it guards. */
#pragma once

#include "lib/common/err.h"
#include "webgui/access/secret.h"

enum token_kind { TOKEN_ADMIN, TOKEN_WORKER, TOKEN_METRICS, N_TOKENS };

/* Writes the files that are missing, and those whose KENNEL_*_TOKEN variable has a new value. */
int tokens_load(struct err *err);
/* Reads the file again if it has changed. With no file, no secret has this hash. */
const struct secret_hash *token_hash(enum token_kind kind);
