#include "webgui/jobs/job_end.h"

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

static struct job_end from_last_words(enum job_end_kind kind, const struct model_status *last)
{
    const struct err *said = &last->failure;
    struct job_end end = {.kind = kind, .wanted_bytes = last->wanted_bytes};
    err_set(&end.failure, kind == END_OUT_OF_MEMORY ? ERR_OUT_OF_MEMORY : said->code,
            "%s" REMEDY "%s", said->message[0] ? err_cause(said).text : phase_name(last->phase),
            err_remedy(said));
    return end;
}

static struct job_end stalled(const struct model_status *last, const char *subject)
{
    struct job_end end = {.kind = END_STALLED};
    char where[64] = "";
    if (last && last->phase == PHASE_SERVING)
        STR_COPY(where, " while answering");
    else if (last)
        snprintf(where, sizeof where, " (%s, at %.0f%%)", phase_name(last->phase),
                 last->progress * 100);
    err_set(&end.failure, ERR_WORKER_LOST,
            "%s stalled%s: it made no progress for its stall_timeout, and was killed", subject,
            where);
    return end;
}

static struct job_end died(const struct json *exit, const char *subject)
{
    int signal = signal_of(exit);
    int64_t code = json_int(exit, "code", 0);
    struct job_end end = {.kind = END_CRASHED};
    char line[512];
    copy_last_line(line, sizeof line, signal == SIGKILL ? "" : json_str(exit, "stderr_tail", ""));
    const char *lead = line[0] ? "; its last line was: " : "";

    if (code == EXIT_NO_RETRY && line[0]) {
        end.kind = END_FAILED;
        err_set(&end.failure, ERR_MODEL_FAILED, "%s", line);
    } else if (signal) {
        err_set(&end.failure, ERR_WORKER_LOST, "%s was ended by signal %d (%s)%s%s", subject,
                signal, strsignal(signal), lead, line);
    } else {
        err_set(&end.failure, ERR_WORKER_LOST, "%s exited with status %lld%s%s", subject,
                (long long)code, lead, line);
    }
    return end;
}

static struct job_end plain(enum job_end_kind kind, enum err_code code, const char *subject,
                            const char *what)
{
    struct job_end end = {.kind = kind};
    err_set(&end.failure, code, "%s %s", subject, what);
    return end;
}

/* Our kernels look at the CPU first, so this is the engine, and another start would end alike. */
static struct job_end unsupported_cpu(const char *subject)
{
    struct job_end end = plain(END_FAILED, ERR_MODEL_FAILED, subject,
                               "needs an instruction that this CPU does not have");
    err_advise(&end.failure, "in a virtual machine, choose the CPU type \"host\"; otherwise build "
                             "llama.cpp on this machine, and Kennel with LLAMA_PREFIX");
    return end;
}

/* A signal that another process sent says nothing of memory, whatever was logged before it. */
static bool was_sent(int signal)
{
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

struct job_end job_end_of(const struct json *exit, const struct model_status *last,
                          const char *subject)
{
    const char *tail = json_str(exit, "stderr_tail", "");
    int signal = signal_of(exit);
    struct oom_evidence evidence = {0};
    bool logged_oom = oom_recognize(tail, &evidence);

    if (json_bool(exit, "stalled", false))
        return stalled(last, subject);
    if (json_bool(exit, "requested", false))
        return plain(END_STOPPED, ERR_WORKER_LOST, subject, "was restarted");
    if (signal == SIGKILL && json_int(exit, "oom_kills", 0) > 0)
        return plain(END_OUT_OF_MEMORY, ERR_OUT_OF_MEMORY, subject,
                     "was killed by the kernel for lack of memory");
    if (signal == SIGILL)
        return unsupported_cpu(subject);

    bool said_failed =
        last && last->phase == PHASE_FAILED && last->failure.code != ERR_OUT_OF_MEMORY;
    bool said_oom =
        last && !said_failed && (last->phase == PHASE_OUT_OF_MEMORY || last->phase == PHASE_FAILED);
    bool by_itself = !was_sent(signal) && (signal || json_int(exit, "code", 0) != 0);
    /* CUDA's words for a card that another process holds exclusively. */
    if (by_itself && !said_oom && strstr(tail, "busy or unavailable"))
        return plain(END_DEVICE_BUSY, ERR_OVERLOADED, subject, "found the GPU busy");
    if (said_failed)
        return from_last_words(END_FAILED, last);
    if (!said_oom && !(by_itself && logged_oom))
        return died(exit, subject);

    struct job_end end = {.kind = END_OUT_OF_MEMORY};
    if (said_oom)
        end = from_last_words(END_OUT_OF_MEMORY, last);
    else
        err_set(&end.failure, ERR_OUT_OF_MEMORY, "%s", evidence.line);
    end.wanted_bytes = MAX(end.wanted_bytes, evidence.wanted_bytes);
    end.on_gpu = evidence.on_gpu;
    return end;
}
