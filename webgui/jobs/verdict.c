#include "webgui/jobs/verdict.h"

#include <signal.h>
#include <stdio.h>

#include "lib/common/log.h"
#include "lib/plan/oom.h"

#define SHELL_SIGNAL_BASE 128

/* The signal that ended the process, also where a wrapping shell passed it on; or 0. */
static int signal_of(const struct json *exit)
{
    int64_t code = json_int(exit, "code", 0);
    bool passed_on = code > SHELL_SIGNAL_BASE && code < SHELL_SIGNAL_BASE + NSIG;
    return json_int(exit, "signal", passed_on ? code - SHELL_SIGNAL_BASE : 0);
}

static void copy_last_line(char *out, size_t size, const char *text)
{
    size_t end = strlen(text);
    while (end > 0 && strchr("\r\n ", text[end - 1]))
        end--;
    size_t start = end;
    while (start > 0 && text[start - 1] != '\n')
        start--;
    str_copy(out, MIN(size, end - start + 1), text + start);
}

static struct verdict from_last_words(enum verdict_kind kind, const struct model_status *last)
{
    struct verdict verdict = {
        .kind = kind,
        .code = kind == VERDICT_OUT_OF_MEMORY ? ERR_OUT_OF_MEMORY : last->code,
        .wanted_bytes = last->wanted_bytes,
    };
    STR_COPY(verdict.cause, last->cause[0] ? last->cause : phase_name(last->phase));
    STR_COPY(verdict.remedy, last->remedy);
    return verdict;
}

static struct verdict stalled(const struct model_status *last, const char *subject)
{
    struct verdict verdict = {.kind = VERDICT_STALLED, .code = ERR_WORKER_LOST};
    char where[64] = "";
    if (last && last->phase == PHASE_SERVING)
        STR_COPY(where, " while answering");
    else if (last)
        snprintf(where, sizeof where, " (%s, at %.0f%%)", phase_name(last->phase),
                 last->progress * 100);
    snprintf(verdict.cause, sizeof verdict.cause,
             "%s stalled%s: it made no progress for its stall_timeout, and was killed", subject,
             where);
    return verdict;
}

static struct verdict died(const struct json *exit, const char *subject)
{
    int signal = signal_of(exit);
    int64_t code = json_int(exit, "code", 0);
    struct verdict verdict = {.kind = VERDICT_CRASHED, .code = ERR_WORKER_LOST};
    char line[512];
    copy_last_line(line, sizeof line, signal == SIGKILL ? "" : json_str(exit, "stderr_tail", ""));
    const char *lead = line[0] ? "; its last line was: " : "";

    if (code == EXIT_NO_RETRY && line[0]) {
        verdict = (struct verdict){.kind = VERDICT_FAILED, .code = ERR_MODEL_FAILED};
        STR_COPY(verdict.cause, line);
    } else if (signal) {
        snprintf(verdict.cause, sizeof verdict.cause, "%s was ended by signal %d (%s)%s%s", subject,
                 signal, strsignal(signal), lead, line);
    } else {
        snprintf(verdict.cause, sizeof verdict.cause, "%s exited with status %lld%s%s", subject,
                 (long long)code, lead, line);
    }
    return verdict;
}

static struct verdict plain(enum verdict_kind kind, enum err_code code, const char *subject,
                            const char *what)
{
    struct verdict verdict = {.kind = kind, .code = code};
    snprintf(verdict.cause, sizeof verdict.cause, "%s %s", subject, what);
    return verdict;
}

/* Our kernels look at the CPU first, so this is the engine, and another start would end alike. */
static struct verdict unsupported_cpu(const char *subject)
{
    struct verdict verdict = plain(VERDICT_FAILED, ERR_MODEL_FAILED, subject,
                                   "needs an instruction that this CPU does not have");
    STR_COPY(verdict.remedy, "in a virtual machine, choose the CPU type \"host\"; otherwise build "
                             "llama.cpp on this machine, and Kennel with LLAMA_PREFIX");
    return verdict;
}

/* A signal that another process sent says nothing of memory, whatever was logged before it. */
static bool was_sent(int signal)
{
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

struct verdict verdict_of_exit(const struct json *exit, const struct model_status *last,
                               const char *subject)
{
    const char *tail = json_str(exit, "stderr_tail", "");
    int signal = signal_of(exit);
    struct oom_evidence evidence = {0};
    bool logged_oom = oom_recognize(tail, &evidence);

    if (json_bool(exit, "stalled", false))
        return stalled(last, subject);
    if (json_bool(exit, "requested", false))
        return plain(VERDICT_STOPPED, ERR_WORKER_LOST, subject, "was restarted");
    if (signal == SIGKILL && json_int(exit, "oom_kills", 0) > 0)
        return plain(VERDICT_OUT_OF_MEMORY, ERR_OUT_OF_MEMORY, subject,
                     "was killed by the kernel for lack of memory");
    if (signal == SIGILL)
        return unsupported_cpu(subject);

    bool said_failed = last && last->phase == PHASE_FAILED && last->code != ERR_OUT_OF_MEMORY;
    bool said_oom =
        last && !said_failed && (last->phase == PHASE_OUT_OF_MEMORY || last->phase == PHASE_FAILED);
    bool by_itself = !was_sent(signal) && (signal || json_int(exit, "code", 0) != 0);
    /* CUDA's words for a card that another process holds exclusively. */
    if (by_itself && !said_oom && strstr(tail, "busy or unavailable"))
        return plain(VERDICT_DEVICE_BUSY, ERR_OVERLOADED, subject, "found the GPU busy");
    if (said_failed)
        return from_last_words(VERDICT_FAILED, last);
    if (!said_oom && !(by_itself && logged_oom))
        return died(exit, subject);

    struct verdict verdict = {.kind = VERDICT_OUT_OF_MEMORY, .code = ERR_OUT_OF_MEMORY};
    if (said_oom)
        verdict = from_last_words(VERDICT_OUT_OF_MEMORY, last);
    else
        STR_COPY(verdict.cause, evidence.line);
    verdict.wanted_bytes = MAX(verdict.wanted_bytes, evidence.wanted_bytes);
    verdict.on_gpu = evidence.on_gpu;
    return verdict;
}
