/* The lines that both models are asked to fill in. The same files always give the same lines. */
#pragma once

#include "lib/corpus/holes.h"

struct exam_file {
    const char *path, *text;
    size_t len;
};

/* The prompt is [top, hole.start) and [hole.end, bottom). The lines of a passage have one top, so
 * that the worker's cache serves all but the first. */
struct question {
    const struct exam_file *file;
    int file_number, passage; /* each from 0, with no gap */
    struct hole hole;
    size_t top, bottom;
};

/* {0} is empty. */
struct exam {
    struct question *questions; /* by passage, and within one from the top down */
    size_t count;
};

/* At most `max_lines` different lines. Files take turns, so that a long one does not outweigh the
 * rest. The files must outlive the exam; free() its questions. */
struct exam exam_draw(const struct exam_file *files, size_t n_files, size_t max_lines);
