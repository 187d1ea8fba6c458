/* Which of the waiting transfers may start. */
#include "inference/upstream/prefixes.h"
#include "inference/upstream/relay.h"
#include "lib/common/clock.h"

/* The cells that a request is expected to add to its prompt's, unless it asks for fewer. */
#define EXPECTED_REPLY_TOKENS 1024
/* People count as typing for this long after a completion. */
#define TYPING_MS 5000
/* How long a slice of a chat's prompt may take: beside a completion, each of whose tokens waits for
 * one, and between completions, where only the next one's first does. */
#define SLICE_BESIDE_MS 15
#define SLICE_BETWEEN_MS 60
#define LEAST_SLICE_TOKENS 64

static int64_t expected_cells(const struct transfer *transfer)
{
    int most = transfer->task.max_tokens;
    int64_t reply = most < 0 ? EXPECTED_REPLY_TOKENS : MIN(most, EXPECTED_REPLY_TOKENS);
    return transfer->request.estimated_tokens + reply * transfer->task.n_choices;
}

/* llama-server's requests share one cache, and it fails all of them once that is full. vLLM
 * queues its own, by their priorities. */
static bool has_room(const struct relay *relay, const struct transfer *newcomer)
{
    int64_t cells = expected_cells(newcomer);
    int n_running = 0;
    if (relay->wire.target.is_vllm)
        return true;
    LIST_EACH (transfer, &relay->transfers, struct transfer, link) {
        n_running += transfer->handle != NULL;
        cells += transfer->handle ? expected_cells(transfer) : 0;
    }
    bool shares_cache = relay->wire.target.is_llama_server && !relay->settings.embedding;
    return n_running == 0 || (n_running < relay->settings.parallel &&
                              (!shares_cache || cells <= relay->settings.cache_tokens));
}

static bool is_completion(const struct transfer *transfer)
{
    return task_priority(&transfer->task) == PRIORITY_COMPLETION;
}

/* vLLM gives each step to the prompt that it has begun, whatever the priority of those that wait.
 * So while people type, it gets long prompts in slices, one at a time. False if this one must wait.
 */
static bool cut_slice(const struct relay *relay, struct transfer *newcomer)
{
    bool is_completing = false, is_reading = false;
    newcomer->slice = 0;
    if (!newcomer->steering || is_completion(newcomer))
        return true;
    LIST_EACH (transfer, &relay->transfers, struct transfer, link) {
        is_completing |= is_completion(transfer);
        is_reading |= transfer->handle && transfer->slice;
    }
    if (!is_completing && (!relay->typed_ms || monotonic_ms() - relay->typed_ms > TYPING_MS))
        return true;
    size_t slice =
        (size_t)(relay->tokens_per_ms * (is_completing ? SLICE_BESIDE_MS : SLICE_BETWEEN_MS));
    slice = MAX(slice / PREFIX_STEP_TOKENS * PREFIX_STEP_TOKENS, LEAST_SLICE_TOKENS);
    if (steering_unread(newcomer->steering) <= slice)
        return true;
    newcomer->slice = slice;
    return !is_reading;
}

void relay_start_waiting(struct relay *relay)
{
    struct transfer *sliced = NULL;
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        LIST_EACH (transfer, &relay->transfers, struct transfer, link) {
            if (task_priority(&transfer->task) != priority || !transfer_is_due(transfer))
                continue;
            if (!has_room(relay, transfer))
                return;
            if (!cut_slice(relay, transfer))
                continue;
            transfer_start(transfer);
            sliced = transfer->slice ? transfer : sliced;
        }
    /* Prompts take turns, so that a short one does not wait for all of a long one. */
    if (sliced) {
        list_remove(&relay->transfers, &sliced->link);
        list_append(&relay->transfers, &sliced->link);
    }
}
