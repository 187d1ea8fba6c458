/* kennel-eval's command line for `kennel eval`, and the result that it writes.
 *
 *   kennel-eval [--data DIR] --source NAME --model MODEL... [--retrieval both | on | off]
 *               [--only cross_file | other] [--context-bytes N] [--lines N] [--out FILE]
 *               [--status FILE]
 *
 * A name that has an adapter brings its model alone too, and each is scored without retrieval, with
 * it, or both. Exits and the status are as in verdict_file.h. The result is
 *   {"format": 1, "source", "files_from": "all" | "held_out" (where there is an adapter),
 *    "files_left_out", "context_bytes", "confidence": 0.95, "time_ms", "elapsed_ms",
 *    "groups": {GROUP: {"lines", "files", "resampled_by"}},
 *    "entries": [{"model", "retrieval": bool, "latency_ms": {"mean", "p50", "p95"},
 *                 "retrieval_ms"?: likewise, "definitions"?: {"needed", "retrieved"},
 *                 "verdict"?, "reason"?: against the first entry,
 *                 GROUP: {MEASURE: {"mean", "low", "high", "change"?: {"mean", "low", "high"}}}}],
 *    "examples": [{"path", "line", "before", "expected", "after", "suggestions": one an entry}]}
 * A GROUP is "all", "cross_file" (lines that use a name defined in another file) or "other", and is
 * left out if it has no line. The measures are the verdict's. A change is from the first entry.
 * If any model is another engine's, no entry has a "loss" or a verdict. */
#pragma once

#include "lib/training/verdict_file.h"

#define EVAL_MAX_MODELS 4
#define EVAL_DEFAULT_CONTEXT_BYTES 2000
#define EVAL_MIN_CONTEXT_BYTES 100
#define EVAL_MAX_CONTEXT_BYTES 32000

enum eval_retrieval { RETRIEVAL_BOTH, RETRIEVAL_ON, RETRIEVAL_OFF, N_EVAL_RETRIEVALS };
enum eval_group { GROUP_ALL, GROUP_CROSS_FILE, GROUP_OTHER, N_EVAL_GROUPS };

/* For arrays of names, in those orders. */
#define EVAL_RETRIEVAL_NAMES "both", "on", "off"
#define EVAL_GROUP_NAMES "all", "cross_file", "other"
