/* An editor's fill: it gets the passages held for its place, or waits a moment for new ones. */
#include <inttypes.h>

#include "lib/common/clock.h"
#include "webgui/retrieval/cursor_lookup.h"
#include "webgui/retrieval/detour.h"
#include "webgui/retrieval/held.h"
#include "webgui/retrieval/settings.h"
#include "webgui/retrieval/snippets.h"
#include "webgui/typing/typing.h"

struct completion {
    struct detour detour;
    struct held_key key;
    int room;
    struct inquiry *inquiry; /* while it waits */
    struct timer patience;
};

/* A look-up for a place. One that is too slow for its keystroke goes on, for the next. */
struct inquiry {
    struct errand *errand;
    struct completion *waiting; /* or NULL */
    struct caller caller;
    struct held held;
    struct note *note;
    int64_t began_us;
};

/* Nothing is recalled for a user whose reach, or any index in it, has changed since. */
static struct held_key key_of(const struct detour *detour, const struct model *model,
                              const struct reach *reach)
{
    struct buf subject = {0};
    for (size_t i = 0; i < reach->count; i++)
        buf_printf(&subject, "%s %" PRId64 " ", reach->sources[i].name, reach->sources[i].version);
    buf_printf(&subject, "%d\n%s\n%s", detour->retrieval->source != NULL,
               span_of(detour->retrieval->git_url).text, span_of(detour->task.fill.path).text);
    struct held_key key = {digest_of_owner(detour->task.user, model),
                           digest_of_text(buf_str(&subject))};
    buf_release(&subject);
    return key;
}

static void inquiry_free(struct inquiry *inquiry)
{
    held_release(&inquiry->held);
    note_free(inquiry->note);
    free(inquiry);
}

static void completion_free(struct run *run)
{
    struct completion *completion = CONTAINER_OF(run, struct completion, detour.run);
    if (completion->inquiry) {
        errand_cancel(completion->inquiry->errand);
        inquiry_free(completion->inquiry);
    }
    held_answered(typing_places(), completion->key, monotonic_ms());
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

static void use_passages(struct completion *completion, const struct json *passages)
{
    struct detour *detour = &completion->detour;
    detour->retrieval->found = snippets_add(&detour->task, passages, completion->room);
}

static void stop_waiting(struct completion *completion, const struct json *passages)
{
    struct inquiry *inquiry = completion->inquiry;
    completion->detour.retrieval->took_ms = (double)(monotonic_us() - inquiry->began_us) / 1000;
    inquiry->waiting = NULL;
    completion->inquiry = NULL;
    timer_stop(&completion->patience);
    use_passages(completion, passages);
    detour_go_on(&completion->detour, (struct sink){pass_result, completion});
}

static void lose_patience(void *context)
{
    struct completion *completion = context;
    struct inquiry *inquiry = completion->inquiry;
    stop_waiting(completion, inquiry->held.passages);
    /* Otherwise a lane that is behind would fall ever further behind. */
    if (!inquiry->errand->begun) {
        errand_cancel(inquiry->errand);
        inquiry_free(inquiry);
    }
}

static void take_found(void *context, const struct reach *reach, struct json *found)
{
    struct inquiry *inquiry = context;
    const struct json *chosen = NULL;
    if (reach_holds(reach, &inquiry->caller)) {
        chosen = held_keep(typing_places(), inquiry->note, &inquiry->held, found, monotonic_ms());
        inquiry->note = NULL;
    }
    if (inquiry->waiting)
        stop_waiting(inquiry->waiting, chosen);
    json_free(found);
    inquiry_free(inquiry);
}

/* Takes the reach, and what is held. */
static void inquire(struct completion *completion, const struct model *model, struct reach *reach,
                    struct held held)
{
    const struct detour *detour = &completion->detour;
    struct inquiry *inquiry = completion->inquiry = xmalloc(sizeof *inquiry);
    *inquiry = (struct inquiry){.waiting = completion,
                                .caller = detour->caller,
                                .held = held,
                                .note = held_note(completion->key, &detour->task.fill),
                                .began_us = monotonic_us()};
    inquiry->errand = cursor_lookup_start(reach, detour->retrieval, &detour->task.fill,
                                          retrieval_fill_budget(model), take_found, inquiry);
    timer_start(&completion->patience, retrieval_settings.wait_ms, lose_patience, completion);
}

struct run *completion_retrieve(const struct detour *detour, const struct model *model,
                                struct reach *reach, struct err *err)
{
    struct completion *completion = xmalloc(sizeof *completion);
    *completion = (struct completion){
        .detour = *detour,
        .key = key_of(detour, model, reach),
        .room = snippets_room(&detour->task.fill, retrieval_context(model)),
    };
    struct run *run = &completion->detour.run;
    run->cancel = completion_free;
    struct held held = held_recall(typing_places(), completion->key, &detour->task.fill,
                                   monotonic_ms(), retrieval_settings.pause_ms);
    if (held.standing != HELD_STILL && completion->room > 0) {
        inquire(completion, model, reach, held);
        return run;
    }
    use_passages(completion, held.passages);
    held_release(&held);
    reach_release(reach);
    completion->detour.onward =
        typing_submit(model, &completion->detour.task, (struct sink){pass_result, completion}, err);
    if (completion->detour.onward)
        return run;
    completion_free(run);
    return NULL;
}
