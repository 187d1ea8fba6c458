/* The names and limits of the worker protocol, which docs/worker-protocol.md describes. */
#pragma once

#define WORKER_PROTOCOL_VERSION 1
#define WORKER_POLL_PATH "/infengine-v1/completions-wait-batch"
#define WORKER_UPLOAD_PATH "/infengine-v1/completion-upload-results"
#define WORKER_RESOLVE_PATH "/infengine-v1/resolve-model"
#define WORKER_SCORE_PATH "/infengine-v1/score-line"
#define WORKER_EMBED_PATH "/infengine-v1/embed-passages"
/* How long the web process holds a poll before it answers WAIT. */
#define WORKER_POLL_MS 10000
