/* Somebody else's OpenAI-compatible endpoint. Its model has no files and no plan. */
#include "lib/common/clock.h"
#include "webgui/fleet/engine_kind.h"

#define FIRST_RETRY_MS INT64_C(2000)
#define MAX_RETRY_DOUBLINGS 5

static void make_up_card(struct member *member)
{
    struct card *card = &member->card;
    *card = (struct card){.roles = member->model.roles,
                          .has_chat_template = member->model.roles & ROLE_BIT(ROLE_CHAT),
                          .shape.n_embedding = member->endpoint.dimensions};
    STR_COPY(card->name, member->model.name);
    STR_COPY(card->source, member->assignment.source);
    STR_COPY(card->fim_family, member->assignment.options.fim_family);
    member->model.card = card;
    member->claim.weightless = true;
}

static void add_url(const struct member *member, struct json *options)
{
    json_set_str(options, "url", member->assignment.source);
}

static void take_limits(struct member *member, const struct model_status *status)
{
    member->endpoint.context = status->context;
    member->card.shape.n_embedding = member->endpoint.dimensions = status->dimensions;
    member->endpoint.failures = 0;
}

/* There is no lower step for memory that is somebody else's. */
static void read_end(struct job_end *end)
{
    if (end->kind == END_OUT_OF_MEMORY)
        end->kind = END_FAILED;
}

/* It is tried again, later each time. */
static bool note_failure(struct replica *replica)
{
    struct member *member = replica->member;
    int failures = member->endpoint.failures++;
    int64_t asked_ms = replica->last_words.failure.retry_after_s * INT64_C(1000),
            now_ms = monotonic_ms();
    member->endpoint.quiet_until_ms = now_ms + asked_ms;
    replica->retry_at_ms =
        now_ms + MAX(FIRST_RETRY_MS << MIN(failures, MAX_RETRY_DOUBLINGS), asked_ms);
    bool is_news = failures == 0 || replica->failure.code != member->endpoint.failed_with;
    member->endpoint.failed_with = replica->failure.code;
    return is_news;
}

const struct engine_kind endpoint_engine = {
    "upstream", "its worker", "endpoint", make_up_card,
    add_url,    take_limits,  read_end,   .note_failure = note_failure,
};
