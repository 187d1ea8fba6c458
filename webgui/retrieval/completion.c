/* An editor's fill: it gets the passages cached for its place, or waits a moment for new ones. */
#include <inttypes.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "lib/prompt/fill.h"
#include "lib/prompt/text.h"
#include "webgui/core/config.h"
#include "webgui/retrieval/detour.h"
#include "webgui/retrieval/passage_cache.h"

#define CPU_FILL_TOKENS 512
#define GPU_FILL_TOKENS 2048
#define MAX_FILL_TOKENS 8192

static bool is_on = true;
static int64_t fill_tokens;     /* 0 goes by the device */
static int64_t wait_ms = 250;   /* how long a look-up may hold a keystroke */
static int64_t pause_ms = 3000; /* after this, a user has stopped typing */

struct completion {
    struct detour detour;
    struct cache_key key;
    struct refill *refill; /* while it waits */
    struct timer patience;
};

/* A look-up for the cache. One that is too slow for its keystroke goes on, for the next. */
struct refill {
    struct completion *waiting; /* or NULL */
    struct cached cached;
    struct note *note;
};

/* A fill that is being scored: no cache, no limit by key and no deadline. */
struct measuring {
    struct detour detour;
    struct task *task;
    loop_fn *done;
    void *context;
};

int retrieval_start(struct err *err)
{
    const char *tokens = getenv("KENNEL_RETRIEVAL_TOKENS");
    if (!str_empty(tokens) && parse_int(tokens, 1, MAX_FILL_TOKENS, &fill_tokens, err) < 0)
        return fail_within(err, "KENNEL_RETRIEVAL_TOKENS");
    if (env_bool("KENNEL_RETRIEVAL", &is_on, err) < 0 ||
        env_duration("KENNEL_RETRIEVAL_WAIT", &wait_ms, err) < 0)
        return -1;
    return env_duration("KENNEL_RETRIEVAL_PAUSE", &pause_ms, err);
}

static void look_up(const struct detour *detour, const struct fill *fill, lookup_done_fn *done,
                    void *context)
{
    int usual = detour->on_gpu ? GPU_FILL_TOKENS : CPU_FILL_TOKENS;
    int budget =
        MIN(fill_tokens ? (int)fill_tokens : usual, (int)fill_snippet_tokens(detour->context));
    lookup_at_cursor(detour->lookup, fill, detour->retrieval->git_url,
                     detour->retrieval->without_file, budget, done, context);
}

/* How many tokens the plugin's own snippets leave of their share of a context. */
static int room_for_passages(const struct fill *fill, int context)
{
    int room = (int)fill_snippet_tokens(context);
    /* Tokens are only estimated here, and too many would push the plugin's own snippets out. */
    if (fill->n_snippets > 0)
        room -= room / 5;
    for (size_t i = 0; i < fill->n_snippets && room > 0; i++)
        room -= lookup_tokens(fill->snippets[i].path, fill->snippets[i].text);
    return room;
}

/* Line by line, since a passage may be an outline, and the plugin's copy may have CRLF. */
static bool is_sent(const struct fill *fill, const struct json *passage)
{
    bool has_all = false;
    for (size_t i = 0; i < fill->n_snippets && !has_all; i++) {
        struct span sent = span_of(fill->snippets[i].text);
        struct span lines = span_of(json_str(passage, "text", ""));
        for (has_all = true; has_all && lines.len > 0;) {
            struct span line = span_trim(span_next_line(&lines));
            has_all = line.len == 0 || span_find(sent, line) < sent.len;
        }
    }
    return has_all;
}

static void add_best_last(struct task *task, const struct json *passage)
{
    if (!passage)
        return;
    add_best_last(task, json_next(passage));
    task_add_snippet(task, json_str(passage, "path", ""), json_str(passage, "text", ""));
}

/* Adds the best passages that fit and that the plugin has not sent itself. They follow the
 * plugin's, which so stay cached from llama.vim's warm-ups. */
static void add_passages(const struct detour *detour, struct task *task,
                         const struct json *passages)
{
    struct json *added = detour->retrieval->found = json_new_array();
    size_t count = task->fill.n_snippets;
    int room = room_for_passages(&task->fill, detour->context);
    JSON_EACH (passage, passages) {
        int tokens =
            lookup_tokens(json_str(passage, "path", NULL), json_str(passage, "text", NULL));
        if (count >= TASK_MAX_SNIPPETS || tokens > room || is_sent(&task->fill, passage))
            continue;
        json_push(added, json_copy(passage));
        room -= tokens;
        count++;
    }
    add_best_last(task, json_first(added));
}

/* Nothing is recalled for a user whose sources, or any of their indexes, have changed since. */
static struct cache_key key_of(const struct detour *detour, const struct model *model)
{
    const struct source_set *sources = &detour->lookup->sources;
    struct buf subject = {0};
    for (size_t i = 0; i < sources->count; i++)
        buf_printf(&subject, "%s %" PRId64 " ", sources->items[i].name, sources->items[i].version);
    buf_printf(&subject, "%d\n%s\n%s", detour->retrieval->source != NULL,
               span_of(detour->retrieval->git_url).text, span_of(detour->task.fill.path).text);
    struct cache_key key = {digest_of_owner(detour->task.user, model),
                            digest_of_text(buf_str(&subject))};
    buf_release(&subject);
    return key;
}

static void refill_free(struct refill *refill)
{
    cached_release(&refill->cached);
    note_free(refill->note);
    free(refill);
}

static void completion_free(struct run *run)
{
    struct completion *completion = CONTAINER_OF(run, struct completion, detour.run);
    if (completion->refill)
        refill_free(completion->refill);
    passage_cache_answered(typing_places(), completion->key, monotonic_ms());
    timer_stop(&completion->patience);
    detour_release(&completion->detour);
    free(completion);
}

static void pass_result(void *context, const struct result *result)
{
    struct completion *completion = context;
    struct sink sink = completion->detour.sink;
    if (result_is_last(result)) {
        completion->detour.onward = NULL;
        completion_free(&completion->detour.run);
    }
    sink.receive(sink.context, result);
}

static void stop_waiting(struct completion *completion, const struct json *passages)
{
    struct detour *detour = &completion->detour;
    detour->retrieval->took_ms = lookup_elapsed_ms(detour->lookup);
    detour->lookup = NULL;
    completion->refill->waiting = NULL;
    completion->refill = NULL;
    timer_stop(&completion->patience);
    add_passages(detour, &detour->task, passages);
    detour_go_on(detour, (struct sink){pass_result, completion});
}

static void lose_patience(void *context)
{
    struct completion *completion = context;
    struct refill *refill = completion->refill;
    struct lookup *lookup = completion->detour.lookup;
    stop_waiting(completion, refill->cached.passages);
    /* Otherwise look-ups that are behind would fall ever further behind. */
    if (!lookup->begun) {
        lookup_cancel(lookup);
        refill_free(refill);
    }
}

static void take_found(void *context, struct lookup *lookup)
{
    struct refill *refill = context;
    const struct json *chosen = NULL;
    if (lookup->found[0]) {
        chosen = passage_cache_keep(typing_places(), refill->note, &refill->cached,
                                    lookup->found[0], monotonic_ms());
        refill->note = NULL;
    }
    if (refill->waiting)
        stop_waiting(refill->waiting, chosen);
    refill_free(refill);
}

struct run *completion_retrieve(struct detour detour, const struct model *model, struct err *err)
{
    if (!is_on || model->bars_sources || !detour.lookup->has_index) {
        lookup_cancel(detour.lookup);
        return typing_submit(model, &detour.task, detour.sink, err);
    }
    struct completion *completion = xmalloc(sizeof *completion);
    detour.run.cancel = completion_free;
    *completion = (struct completion){detour, key_of(&detour, model)};
    struct task *task = &completion->detour.task;
    struct cached cached = passage_cache_recall(typing_places(), completion->key, &task->fill,
                                                monotonic_ms(), pause_ms);
    if (cached.standing != CACHED_STILL && room_for_passages(&task->fill, detour.context) > 0) {
        struct refill refill = {completion, cached,
                                passage_cache_note(completion->key, &task->fill)};
        completion->refill = xmemdup(&refill, sizeof refill);
        look_up(&detour, &task->fill, take_found, completion->refill);
        timer_start(&completion->patience, wait_ms, lose_patience, completion);
        return &completion->detour.run;
    }
    add_passages(&detour, task, cached.passages);
    cached_release(&cached);
    completion->detour.onward =
        typing_submit(model, task, (struct sink){pass_result, completion}, err);
    if (completion->detour.onward)
        return &completion->detour.run;
    completion_free(&completion->detour.run);
    return NULL;
}

static void measuring_free(struct run *run)
{
    struct measuring *measuring = CONTAINER_OF(run, struct measuring, detour.run);
    lookup_cancel(measuring->detour.lookup);
    free(measuring);
}

static void take_measured(void *context, struct lookup *lookup)
{
    struct measuring measuring = *(struct measuring *)context;
    free(context);
    add_passages(&measuring.detour, measuring.task, lookup->found[0]);
    measuring.detour.retrieval->took_ms = lookup_elapsed_ms(lookup);
    measuring.done(measuring.context);
}

struct run *completion_measure(struct detour detour, struct task *task, loop_fn *done,
                               void *context)
{
    detour.run.cancel = measuring_free;
    struct measuring *measuring = xmalloc(sizeof *measuring);
    *measuring = (struct measuring){detour, task, done, context};
    look_up(&detour, &task->fill, take_measured, measuring);
    return &measuring->detour.run;
}
