/* kennel-eval's command line, and the files that it writes.
 *
 *   kennel-eval --data DIR --run RUN [--lines N]
 *       Scores a registered adapter against what serves its model's plain name, or against the
 *       model alone if that is itself, on the run's held-out files. The verdict goes
 *       to DATA/adapters/RUN/verdict.json, and the status to DATA/run/eval/RUN.json.
 *   kennel-eval [--data DIR] --base MODEL --tuned MODEL (--source NAME | --run RUN | --corpus FILE)
 *               [--lines N] [--out FILE] [--status FILE]
 *       Scores any two names, and prints the verdict unless --out names a file for it.
 *
 * It exits 0 with a verdict, or EXIT_NO_RETRY with a failed status. It waits for a server or a
 * model that is starting. SIGTERM ends it with no verdict.
 *
 * The status is a struct progress_file, whose phase is "scoring", "done" or "failed", with
 * "lines_done", "lines" and "eta_ms".
 *
 * The verdict is
 *   {"format": 1, "verdict": "better" | "no change" | "worse", "reason": one sentence,
 *    "against": the adapter on the "base" side, or "base",
 *    "lines", "files", "tokens", "files_left_out" (an adapter was trained on them),
 *    "resampled_by": "file" | "passage", "confidence": 0.95, "time_ms", "elapsed_ms",
 *    "base" and "tuned": {"model", "loss", "exact_match", "edit_similarity", "stop_rate"},
 *    "difference": {each of those four: {"mean", "low", "high"}, tuned less base},
 *    "examples": [{"path", "line", "before", "expected", "base", "tuned", "after"}]}
 * Loss is in nats a token, and the other three are shares from 0 to 1.
 *
 * For a run that edits, "lines" are examples and "files" commits. "tuned" and each of "rivals" is
 * {"model", "exact_match", "edits_right", "false_alarms"}: the shares of all examples, of those
 * with an edit due, and of those without. A rival also has "lead", tuned's exact match less its
 * own, as an interval. "base" is the strongest rival, and there is no "difference". */
#pragma once

#define EVAL_FORMAT 1
#define EVAL_VERDICT "verdict.json"
#define EVAL_DEFAULT_LINES 300
#define EVAL_MAX_LINES 100000
