/* A training run's folder, DATA/adapters/RUN/, and how kennel-finetune reports on it.
 *
 *   kennel-finetune --data DIR train RUN
 *       Trains, or resumes from the checkpoint. Exits 0 when done, and when SIGTERM has stopped it
 *       (the status tells which); EXIT_NO_RETRY after a failure. A finished run is done at once.
 */
#pragma once

#include "lib/adapter/adapter_file.h"
#include "lib/common/json.h"

#define RUN_FORMAT 1

/* Written by the web process. */
#define RUN_SETTINGS "settings.json"
/* For a run that edits, `kennel-sources --data DIR edits RUN` first writes RUN_CORPUS, as in
 * sources/history.h. It reports in DATA/run/edits/RUN.json, and has this folder meanwhile. */
#define RUN_CLONE "clone"
/* Written by kennel-finetune. */
#define RUN_CORPUS "corpus"         /* source_snapshot() at the first start; scoring uses it too */
#define RUN_CHECKPOINT "checkpoint" /* removed once the adapter is there */
#define RUN_ADAPTER "adapter.gguf"  /* written last, so it means that training is done */
/* A line a step: {"step", "loss", "learning_rate", "gradient_norm", "tokens", "elapsed_ms"}; the
 * last two are totals. A check has a line with "exact" (finetune/check.h) in place of the middle
 * three. The last line may be unfinished. */
#define RUN_HISTORY "history.jsonl"

#define RUN_MAX_SOURCES 64
#define RUN_MAX_ROW_TOKENS 4096
#define RUN_MAX_BATCH_ROWS 8

/* DATA/adapters/RUN/FILE, or the folder for a NULL file; the caller frees it. */
char *run_path(const char *data_dir, const char *run, const char *file) NEVER_NULL;

/* Holds no pointer, so it copies by assignment. The JSON has the same names, and "format". */
struct run_settings {
    char model[128]; /* its card says where the GGUF is */
    char sources[RUN_MAX_SOURCES][128];
    int n_sources;
    enum adapter_task task;
    /* The budget. With `steps` the result is the same however often the run is stopped. With 0, the
     * schedule follows the time spent training, and ends after `minutes`, or sooner once more
     * training does not help. */
    int steps;
    double minutes;
    int rank;
    double learning_rate; /* the peak; 0 trains nothing */
    int row_tokens;
    int rows_per_step;  /* whose gradients are accumulated */
    int batch_rows;     /* how many of those are computed at once */
    bool checkpointing; /* work each layer's activations out again, instead of keeping them */
    int64_t seed;
    int threads;  /* 0 is one for each core that the process may use */
    char gpu[64]; /* an id from the device report, or "" for the CPU */
};

struct run_settings run_settings_default(void);
struct json *run_settings_to_json(const struct run_settings *settings);
/* Checks ranges, so it suits users' input. Absent keys keep the values that *settings has. */
int run_settings_from_json(const struct json *json, struct run_settings *settings, struct err *err);

int run_settings_read(const char *data_dir, const char *run, struct run_settings *settings,
                      struct err *err);
/* source_snapshot() of its sources. */
int run_snapshot_sources(const char *data_dir, const struct run_settings *settings,
                         const char *path, struct err *err);

enum run_phase {
    RUN_PREPARING,
    RUN_TRAINING,
    RUN_STOPPED,
    RUN_DONE,
    RUN_OUT_OF_MEMORY,
    RUN_FAILED,
    N_RUN_PHASES
};

/* The figures of DATA/run/finetune/RUN.json, a struct progress_file that is published after each
 * row. Zero means unknown. */
struct run_status {
    enum run_phase
        phase;       /* "preparing", "training", "stopped", "done", "out of memory", "failed" */
    double progress; /* of the whole run, from 0 to 1 */
    int step, steps; /* under a time budget, `steps` is an estimate */
    double loss;     /* smoothed */
    int best_step;   /* whose adapter has done best in the checks, and is kept */
    double tokens_per_second;
    int64_t tokens, elapsed_ms, eta_ms;
    int64_t train_files, held_out_files;
    char device[128];
    int64_t used_bytes; /* the peak resident size */
};

const char *run_phase_name(enum run_phase phase);
struct json *run_status_to_json(const struct run_status *status);
int run_status_from_json(const struct json *json, struct run_status *status, struct err *err);
/* The caller frees it. */
char *run_status_path(const char *data_dir, const char *run) NEVER_NULL;
