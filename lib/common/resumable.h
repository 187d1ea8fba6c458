/* A file of known size and hash that arrives in pieces, from wherever its owner gets them. It grows
 * in a partial file, is picked up from there after any interruption, and gets its name once it
 * matches. A file that has the name already is checked first, and kept if it matches. */
#pragma once

#include "lib/common/err.h"

/* The owner's hash. `matches` ends it. */
struct resumable_hash {
    void (*start)(void *state);
    void (*add)(void *state, const void *bytes, size_t len);
    bool (*matches)(void *state);
};

struct resumable {
    /* The owner sets these, and zeroes the rest. */
    char *path, *partial_path; /* resumable_release() frees them */
    int64_t size;
    int mode;
    const struct resumable_hash *hash;
    void *state;

    enum {
        RESUMABLE_NEW,
        RESUMABLE_CHECKING, /* the file that has the name */
        RESUMABLE_READING,  /* the partial file */
        RESUMABLE_GROWING,  /* the bytes from `have` on are wanted */
        RESUMABLE_WHOLE,
    } stage;
    int64_t have; /* how many bytes have been hashed */
    int fd;
};

/* Before RESUMABLE_GROWING: reads a piece of what is on disk, so that a call is never long. */
int resumable_read_back(struct resumable *file, struct err *err);

/* These are for RESUMABLE_GROWING. Any lack of room is ERR_DISK_FULL, and bytes past the size are
 * ERR_TOO_LARGE. */
int resumable_append(struct resumable *file, const void *bytes, size_t len, struct err *err);
/* Throws away what has arrived. */
int resumable_restart(struct resumable *file, struct err *err);
/* Once `have` is the size: whether they are the right bytes. If not, restart or release it. */
bool resumable_matches(struct resumable *file);
int resumable_commit(struct resumable *file, struct err *err);

/* What has arrived stays on disk for the next time. {0} is a released one. */
void resumable_release(struct resumable *file);
