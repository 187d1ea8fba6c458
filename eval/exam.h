/* The lines that models are asked to fill in. The same files always give the same lines. */
#pragma once

#include "lib/corpus/holes.h"
#include "lib/index/needs.h"
#include "lib/training/evaluation_file.h"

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
    struct needs needs; /* none until exam_classify() */
    bool is_edit;       /* the text above the hole is a whole prompt */
};

/* A verdict's prompts are short, since reading them is most of the time that scoring takes. */
#define EXAM_SHORT_CONTEXT_BYTES 480

/* {0} is empty. */
struct exam {
    struct question *questions; /* by passage, and within one from the top down */
    size_t count;
};

/* At most `max_lines` different lines. Files take turns, so that a long one does not outweigh the
 * rest. A prompt has at least `context_bytes` above the cursor and a quarter of that below, where
 * the file does. The files must outlive the exam; free() its questions. */
struct exam exam_draw(const struct exam_file *files, size_t n_files, size_t max_lines,
                      size_t context_bytes);
/* Finds what each line needs, and keeps the first `max_lines` of those in the group. Their files
 * and passages keep their numbers. With a NULL index, no line needs anything. */
void exam_classify(struct exam *exam, struct index *index, enum eval_group group, size_t max_lines);
bool question_is_in(const struct question *question, enum eval_group group);
