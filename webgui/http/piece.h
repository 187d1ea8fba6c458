/* A file that is larger than a body may be comes in pieces. Each call's query has the piece's
 * `offset` and the file's `total`; with neither, the body is the whole file. */
#pragma once

#include "webgui/http/http.h"

/* {0} is empty. */
struct upload_piece {
    struct buf bytes;
    int64_t offset, total;
};

/* Takes the call's body. Release `bytes` after a failure too. */
int piece_read(struct http_call *call, int64_t max_total, struct upload_piece *piece,
               struct err *err);
int64_t piece_end(const struct upload_piece *piece);
/* Writes it into the file, and syncs that, so call it off the loop. A piece may be sent again, as
 * after a lost reply, but skipping one is ERR_CONFLICT. */
int piece_store(const struct upload_piece *piece, const char *path, struct err *err);
