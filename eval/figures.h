/* A finished sitting as JSON, and what its two forms share. */
#pragma once

#include "eval/sitting.h"

/* The verdict of verdict_file.h. */
struct json *sitting_verdict(const struct sitting *sitting) NEVER_NULL;
/* The result of evaluation_file.h. */
struct json *sitting_evaluation(const struct sitting *sitting,
                                const struct sitting_plan *plan) NEVER_NULL;

#define NO_CONTESTANT SIZE_MAX

extern const char *const measure_names[N_MEASURES];

/* Two contestants on a group's lines. Against NO_CONTESTANT, the differences are the other's own
 * figures. It has no passage if the group has no line. */
struct comparison figures_compare(const struct sitting *sitting, size_t base, size_t other,
                                  enum eval_group group);
struct json *interval_to_json(struct interval interval);
/* Adds {path, line, before, expected, after} to `examples` for some lines, and has `add_answers`
 * finish each. They are the first on which contestants differ, whichever did better, so that they
 * are a fair sample. Lines on which all agree make up the number. */
void figures_add_examples(struct json *examples, const struct sitting *sitting,
                          void (*add_answers)(struct json *example, const struct attempt *attempts,
                                              size_t count));
