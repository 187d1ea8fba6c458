/* What starting and serving share. */
#include "inference/upstream/relay.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "inference/upstream/refusal.h"
#include "lib/common/clock.h"
#include "lib/common/job_report.h"
#include "lib/plan/oom.h"

/* A dying process closes its sockets some time before it can be reaped. */
#define DYING_MS 2000

void relay_enter_phase(struct relay *relay, enum phase phase, const char *detail)
{
    relay->status.phase = phase;
    relay->status.progress = phase == PHASE_SERVING;
    STR_COPY(relay->status.detail, detail);
    worker_client_set_status(relay->client, &relay->status);
    job_report_progress();
}

void relay_fail(struct relay *relay, const struct err *err, const char *remedy)
{
    relay->end = RELAY_FAILED;
    relay->status.phase = PHASE_FAILED;
    err_set(&relay->status.failure, err->code, "%s" REMEDY "%s", err->message, remedy);
    relay->status.failure.retry_after_s = err->retry_after_s;
}

bool relay_child_is_to_blame(struct relay *relay, const struct err *err)
{
    struct oom_evidence evidence;
    const struct target *target = &relay->wire.target;
    if (!target_is_child(target) || refusal_blames_request(err))
        return false;
    /* vLLM's server outlives its engine by a little. */
    bool is_dying = err->code == ERR_NETWORK || (target->is_vllm && !wire_is_healthy(&relay->wire));
    bool has_ended = child_has_ended(&relay->child, is_dying ? DYING_MS : 0);
    child_read_output(&relay->child);
    if (has_ended || (is_dying && target->is_vllm)) {
        relay->end = relay->end ? relay->end : RELAY_CHILD_ENDED;
    } else if (oom_recognize(buf_str(&relay->child.log), &evidence) ||
               err->code == ERR_OUT_OF_MEMORY) {
        struct err why;
        err_set(&why, ERR_OUT_OF_MEMORY, "%s",
                evidence.line[0] ? evidence.line : "it could not allocate");
        relay_fail(relay, &why, "free some memory, or choose a smaller context or model");
        relay->status.phase = PHASE_OUT_OF_MEMORY;
        relay->status.wanted_bytes = evidence.wanted_bytes;
    }
    return relay->end != RELAY_GOES_ON;
}

static void take_signals(struct relay *relay)
{
    for (struct signalfd_siginfo info; read(relay->signal_fd, &info, sizeof info) > 0;)
        if (info.ssi_signo != SIGCHLD)
            relay->end = RELAY_STOPPED;
    if (!relay->end && relay->child.pid && child_has_ended(&relay->child, 0))
        relay->end = RELAY_CHILD_ENDED;
}

/* The watchdog's stall_timeout is for a child, which a restart mends. llama-server streams its
 * progress through a prompt, but not through an embedding. An endpoint has a limit on each request.
 */
static bool has_advanced(struct relay *relay)
{
    bool advanced = !target_is_child(&relay->wire.target);
    LIST_EACH (transfer, &relay->transfers, struct transfer, link) {
        advanced = advanced || transfer->has_news ||
                   (transfer->task.kind == TASK_EMBED && child_has_advanced(&relay->child, true));
        transfer->has_news = false;
    }
    return advanced;
}

void relay_wait(struct relay *relay, int timeout_ms)
{
    int fds[] = {relay->signal_fd, relay->child.output_fd,
                 relay->status.phase == PHASE_SERVING ? relay->event_fd : -1};
    struct curl_waitfd waits[ARRAY_LEN(fds)];
    unsigned count = 0;
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        if (fds[i] >= 0)
            waits[count++] = (struct curl_waitfd){.fd = fds[i], .events = CURL_WAIT_POLLIN};
    curl_multi_poll(relay->wire.multi, waits, count, timeout_ms, NULL);
    bool has_written = child_read_output(&relay->child);
    transfers_advance(&relay->wire);
    take_signals(relay);
    LIST_EACH (transfer, &relay->transfers, struct transfer, link)
        transfer_check_silence(transfer, monotonic_ms());
    if (has_advanced(relay) || (has_written && relay->status.phase == PHASE_LOADING))
        job_report_progress();
}
