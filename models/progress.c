#include "models/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/common/units.h"

#define LOG_EVERY_MS 3000
#define RATE_SAMPLE_MS 500
#define BAR_CELLS 20

void progress_start(struct progress *progress, const char *data_dir, const char *name,
                    bool terminal)
{
    *progress = (struct progress){
        .file.path = xasprintf("%s/run/models/%s.json", data_dir, name),
        .name = name,
        .draws_bar = terminal && isatty(STDERR_FILENO),
    };
}

void progress_describe(const struct model_status *status, struct buf *out)
{
    buf_printf(out, "%d%%, %s of %s", (int)(status->progress * 100),
               format_size(status->done_bytes).text, format_size(status->total_bytes).text);
    if (status->bytes_per_second > 0)
        buf_printf(out, ", %s/s", format_size(status->bytes_per_second).text);
    if (status->eta_ms > 0)
        buf_printf(out, ", %s left", format_duration((status->eta_ms + 999) / 1000 * 1000).text);
}

static void publish(struct progress *progress, const struct err *failure)
{
    const struct model_status *status = &progress->status;
    progress_file_publish(&progress->file, phase_name(status->phase), status->progress,
                          model_status_to_json(status), failure);
    progress->is_unpublished = false;
}

static void draw_bar(struct progress *progress)
{
    struct buf line = {0};
    struct winsize window = {0};
    buf_printf(&line, "%-11s [", phase_name(progress->status.phase));
    for (int cell = 0; cell < BAR_CELLS; cell++)
        buf_add_char(&line, cell < (int)(progress->status.progress * BAR_CELLS) ? '#' : '.');
    buf_add_str(&line, "] ");
    progress_describe(&progress->status, &line);
    /* A line that wraps cannot be drawn over. */
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
        buf_truncate(&line, window.ws_col - 1);
    fprintf(stderr, "\r%s\033[K", buf_str(&line));
    progress->bar_is_open = true;
    buf_release(&line);
}

static void close_bar(struct progress *progress)
{
    if (progress->bar_is_open) {
        draw_bar(progress);
        fputc('\n', stderr);
    }
    progress->bar_is_open = false;
}

static void log_figures(struct progress *progress)
{
    struct buf figures = {0};
    progress_describe(&progress->status, &figures);
    log_info("%s %s: %s", phase_name(progress->status.phase), progress->name, buf_str(&figures));
    progress->logged_ms = monotonic_ms();
    buf_release(&figures);
}

static void update(struct progress *progress)
{
    struct model_status *status = &progress->status;
    int64_t left = MAX(status->total_bytes - status->done_bytes, 0);
    status->progress = status->total_bytes ? 1 - (double)left / status->total_bytes : 0;
    status->eta_ms = status->bytes_per_second ? 1000.0 * left / status->bytes_per_second : 0;

    progress->is_unpublished = true;
    if (!progress_file_is_due(&progress->file, phase_name(status->phase)))
        return;
    publish(progress, NULL);
    if (status->total_bytes && progress->draws_bar)
        draw_bar(progress);
    else if (status->total_bytes && monotonic_ms() - progress->logged_ms >= LOG_EVERY_MS)
        log_figures(progress);
}

void progress_phase(struct progress *progress, enum phase phase, int64_t total_bytes,
                    const char *detail)
{
    close_bar(progress);
    progress->status = (struct model_status){.phase = phase, .total_bytes = total_bytes};
    STR_COPY(progress->status.detail, detail);
    progress->sampled_ms = progress->logged_ms = monotonic_ms();
    progress->sampled_bytes = 0;
    if (total_bytes)
        log_info("%s %s: %s", phase_name(phase), progress->name, format_size(total_bytes).text);
    publish(progress, NULL);
}

void progress_detail(struct progress *progress, const char *detail)
{
    STR_COPY(progress->status.detail, detail);
}

void progress_interrupt(struct progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *detail = xvasprintf(format, args);
    va_end(args);
    STR_COPY(progress->status.detail, detail);
    free(detail);
    progress->status.bytes_per_second = 0;
    progress->file.published_ms = 0;
    update(progress);
}

void progress_advance(struct progress *progress, int64_t bytes)
{
    struct model_status *status = &progress->status;
    int64_t now = monotonic_ms();
    status->done_bytes += bytes;
    if (now - progress->sampled_ms >= RATE_SAMPLE_MS) {
        int64_t rate =
            (status->done_bytes - progress->sampled_bytes) * 1000 / (now - progress->sampled_ms);
        /* Smoothed, so that the time left does not jump about. */
        status->bytes_per_second =
            status->bytes_per_second ? (3 * status->bytes_per_second + rate) / 4 : rate;
        progress->sampled_ms = now;
        progress->sampled_bytes = status->done_bytes;
    }
    update(progress);
}

void progress_flush(struct progress *progress)
{
    if (progress->is_unpublished &&
        progress_file_is_due(&progress->file, phase_name(progress->status.phase)))
        update(progress);
}

void progress_jump(struct progress *progress, int64_t bytes)
{
    progress->status.done_bytes += bytes;
    progress->sampled_bytes = progress->status.done_bytes;
    progress->sampled_ms = monotonic_ms();
    update(progress);
}

void progress_warn(struct progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    close_bar(progress);
    log_warning("%s", text);
    free(text);
}

void progress_finish(struct progress *progress, const struct err *failure)
{
    struct err advised = failure ? *failure : (struct err){0};
    close_bar(progress);
    if (failure) {
        err_advise(&advised, advised.code == ERR_DISK_FULL
                                 ? "free some space and retry, which resumes a download"
                                 : "check that the file is whole and that Kennel may use it");
        log_error("%s", advised.message);
        progress->status.phase = PHASE_FAILED;
        progress->status.bytes_per_second = progress->status.eta_ms = 0;
    } else {
        progress->status = (struct model_status){.phase = PHASE_IDLE, .progress = 1};
    }
    publish(progress, failure ? &advised : NULL);
    free(progress->file.path);
    *progress = (struct progress){0};
}
