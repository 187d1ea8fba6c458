#include "inference/upstream/steering.h"

#include "inference/guide.h"
#include "inference/reply.h"
#include "inference/upstream/prefixes.h"
#include "lib/common/utf8.h"
#include "lib/prompt/grammar/reply_grammar.h"
#include "lib/prompt/vocabulary.h"

/* What its sampler takes on a GPU. */
#define MAX_ALLOWED_TOKENS 1024

/* What a request to the engine is for. */
enum purpose {
    PURPOSE_READ,    /* a slice of the prompt, into the cache */
    PURPOSE_WRITE,   /* until the reply is decided, or a token is not allowed */
    PURPOSE_CORRECT, /* one token among the allowed */
    PURPOSE_SCORE,   /* the log-probabilities of the task's reference */
};

struct steering {
    const struct task *task;
    const struct target *target;
    struct outbox outbox;
    char *owner;
    struct prompt prompt;
    int n_scored;
    struct guide first_guide;

    /* The choices are written one after another. */
    int choice;
    struct tokens tokens; /* the prompt, and the choice so far */
    struct reply reply;
    struct guide guide;
    struct tokens allowed; /* where the last token was not */

    enum purpose purpose;
    size_t n_sent, n_read; /* tokens of the last request, and those of the prompt's slices */
    bool has_heard, has_ended;
    int n_requests;
    struct task_usage usage;
    int64_t began_ms, first_token_ms;
};

bool steering_applies(const struct task *task, const struct target *target)
{
    bool generates = task->kind == TASK_FILL || task->kind == TASK_RAW || task->kind == TASK_CHAT;
    return target->is_vllm && generates &&
           (task->reference || (task->n_logprobs < 0 && !task->echo));
}

struct steering *steering_new(const struct task *task, const struct target *target,
                              result_fn *receive, void *context)
{
    struct steering *steering = xmalloc(sizeof *steering);
    *steering = (struct steering){
        task, target, {.receive = receive, .context = context}, .owner = task_cache_owner(task)};
    return steering;
}

static void end_choice(struct steering *steering)
{
    reply_release(&steering->reply);
    guide_release(&steering->guide);
    tokens_release(&steering->tokens);
    tokens_release(&steering->allowed);
}

void steering_free(struct steering *steering)
{
    if (!steering)
        return;
    end_choice(steering);
    guide_release(&steering->first_guide);
    prompt_release(&steering->prompt);
    free(steering->owner);
    free(steering);
}

static void start_choice(struct steering *steering)
{
    tokens_append(&steering->tokens, &steering->prompt.tokens);
    steering->reply = reply_new(&steering->outbox, (struct lease){0}, steering->choice,
                                steering->task, &steering->prompt);
    guide_copy(&steering->guide, &steering->first_guide);
}

int steering_prepare(struct steering *steering, struct err *err)
{
    const struct task *task = steering->task;
    const struct target *target = steering->target;
    struct prompt *prompt = &steering->prompt;
    struct buf grammar = {0};
    int context =
        task->kind == TASK_FILL ? MIN(target->context, target->fill_context) : target->context;
    bool failed = prompt_build(target->vocabulary, task, context, prompt, err) < 0 ||
                  reply_grammar_write(task, &prompt->form, &grammar, err) < 0 ||
                  guide_init(&steering->first_guide, target->lexicon, task, &prompt->form,
                             buf_str(&grammar), err) < 0;
    buf_release(&grammar);
    if (failed)
        return -1;
    /* vLLM always writes a token, for which there must be room. */
    if (task->reference)
        steering->n_scored =
            prompt_add_reference(target->vocabulary, task->reference, context - 1, prompt);
    steering->usage =
        (struct task_usage){(int)prompt->tokens.count, .truncated = prompt->truncated};
    start_choice(steering);
    return 0;
}

static size_t count_cached(const struct steering *steering)
{
    const struct tokens *prompt = &steering->prompt.tokens;
    return prefixes_find(steering->target->prefixes, steering->owner, prompt->ids, prompt->count);
}

size_t steering_unread(const struct steering *steering)
{
    if (steering->first_token_ms || steering->task->reference)
        return 0;
    return steering->prompt.tokens.count - MAX(steering->n_read, count_cached(steering));
}

static void send_result(struct steering *steering, struct result result)
{
    outbox_add(&steering->outbox, (struct lease){0}, result, true);
}

/* A grammar in llguidance's Lark: the healed text, any text, and perhaps a token that ends a fill.
 * It saves the two requests of a correction. */
static void add_healing(const struct steering *steering, const char *pending, struct json *body)
{
    if (utf8_valid_len(pending, strlen(pending)) < strlen(pending))
        return;
    struct buf grammar = {0};
    struct json *literal = json_new_str(pending);
    const struct tokens *ends = &steering->target->control_tokens;
    buf_add_str(&grammar, "start: TEXT");
    for (size_t i = 0; i < ends->count; i++)
        buf_printf(&grammar, "%s%d%s", i ? "," : " <[", ends->ids[i],
                   i + 1 < ends->count ? "" : "]>?");
    buf_add_str(&grammar, "\nTEXT: ");
    json_print(&grammar, literal);
    buf_add_str(&grammar, " /(?s:.*)/\n");
    json_set_str(json_set_object(body, "structured_outputs"), "grammar", buf_str(&grammar));
    json_free(literal);
    buf_release(&grammar);
}

static void add_writing(const struct steering *steering, struct json *body)
{
    const struct task *task = steering->task;
    const char *pending = filter_pending(steering->reply.filter);
    int64_t wanted = steering->prompt.max_tokens - filter_n_tokens(steering->reply.filter);
    int64_t room = steering->target->context - (int64_t)steering->tokens.count;
    request_add_sampling(task, steering->target, body);
    if (task->sampling.seed >= 0)
        json_set_int(body, "seed",
                     (task->sampling.seed + steering->choice +
                      (int64_t)TASK_MAX_CHOICES *
                          (int64_t)(steering->tokens.count - steering->prompt.tokens.count)) %
                         JSON_INT_MAX);
    if (steering->purpose == PURPOSE_CORRECT) {
        json_set(body, "allowed_token_ids",
                 request_token_list(steering->allowed.ids,
                                    MIN(steering->allowed.count, MAX_ALLOWED_TOKENS)));
        return;
    }
    json_set_int(body, "max_tokens", CLAMP(wanted + (int64_t)strlen(pending), 1, room));
    const struct tokens *ends =
        task->kind == TASK_FILL ? &steering->target->control_tokens : &steering->target->end_tokens;
    if (!task->ignore_eos)
        json_set(body, "stop_token_ids", request_token_list(ends->ids, ends->count));
    if (*pending && wanted > 0 && !task->ignore_eos)
        add_healing(steering, pending, body);
}

void steering_request(struct steering *steering, size_t slice, int64_t now_ms,
                      struct api_request *request)
{
    size_t unread = steering_unread(steering);
    if (steering->n_requests++ == 0) {
        steering->began_ms = now_ms;
        send_result(steering, (struct result){RESULT_ACCEPTED, .usage = steering->usage});
        steering->usage.cached_tokens = steering->task->reference ? 0 : (int)count_cached(steering);
    }
    steering->purpose = steering->task->reference ? PURPOSE_SCORE
                        : steering->allowed.count ? PURPOSE_CORRECT
                        : slice && unread > slice ? PURPOSE_READ
                                                  : PURPOSE_WRITE;
    steering->n_sent =
        steering->tokens.count - (steering->purpose == PURPOSE_READ ? unread - slice : 0);
    steering->has_heard = steering->has_ended = false;

    struct json *body = request_new_body(steering->task, steering->target);
    json_set(body, "prompt", request_token_list(steering->tokens.ids, steering->n_sent));
    json_set_int(body, "max_tokens", 1);
    if (steering->purpose == PURPOSE_SCORE) {
        json_set_int(body, "prompt_logprobs", 0);
    } else {
        json_set_bool(body, "stream", true);
        json_set_bool(body, "return_token_ids", true);
        json_set_bool(body, "ignore_eos", true); /* Kennel names the tokens that end a reply */
    }
    if (steering->purpose == PURPOSE_WRITE || steering->purpose == PURPOSE_CORRECT)
        add_writing(steering, body);
    *request = (struct api_request){.route = "/completions"};
    json_print(&request->body, body);
    json_free(body);
}

static struct piece piece_of(const struct steering *steering, int32_t token)
{
    const struct vocabulary *vocabulary = steering->target->vocabulary;
    return steering->task->kind == TASK_CHAT ? vocabulary_chat_piece(vocabulary, token)
                                             : vocabulary_piece(vocabulary, token);
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

/* If not, `allowed` lists those that are, the commonest first: BPE numbers them in that order. */
static bool is_allowed(struct steering *steering, int32_t token)
{
    const char *pending = filter_pending(steering->reply.filter);
    struct piece piece = piece_of(steering, token);
    struct tokens *allowed = &steering->allowed;
    allowed->count = 0;
    if (*pending ? !piece.is_control && piece.len > 0 &&
                       memcmp(piece.text, pending, MIN(piece.len, strlen(pending))) == 0
                 : guide_allows(&steering->guide, token))
        return true;
    if (*pending)
        vocabulary_continuations(steering->target->vocabulary, pending, allowed);
    else
        tokens_append(allowed, guide_allowed(&steering->guide));
    if (allowed->count)
        qsort(allowed->ids, allowed->count, sizeof *allowed->ids, compare_ids);
    return false;
}

static void accept_token(struct steering *steering, int32_t token)
{
    struct reply *reply = &steering->reply;
    guide_accept(&steering->guide, token);
    reply_add(reply, piece_of(steering, token), NULL);
    if (reply_is_parsed(reply))
        guide_follow(&steering->guide, reply->parser);
    tokens_add(&steering->tokens, token);
    if ((int)steering->tokens.count >= steering->target->context)
        filter_cut_off(reply->filter);
}

static enum reading finish_choice(struct steering *steering, int64_t now_ms)
{
    struct task_usage *usage = &steering->usage;
    reply_send(&steering->reply);
    usage->completion_tokens += filter_n_tokens(steering->reply.filter);
    usage->reasoning_tokens += steering->reply.n_reasoning_tokens;
    prefixes_add(steering->target->prefixes, steering->owner, steering->tokens.ids,
                 steering->tokens.count - 1);
    end_choice(steering);
    if (++steering->choice < steering->task->n_choices) {
        start_choice(steering);
        return READING_NEEDS_REQUEST;
    }
    usage->prefill_ms = (double)(steering->first_token_ms - steering->began_ms);
    usage->decode_ms = (double)(now_ms - steering->first_token_ms);
    send_result(steering, (struct result){RESULT_DONE, .usage = *usage});
    return READING_DONE;
}

static enum reading fail_reply(const char *what, struct err *err)
{
    return fail_as(err, ERR_UPSTREAM, "vLLM %s" REMEDY "try again", what);
}

static enum reading take_scores(struct steering *steering, const struct json *scores,
                                int64_t now_ms, struct err *err)
{
    const struct tokens *tokens = &steering->tokens;
    if (json_count(scores) != tokens->count)
        return fail_reply("did not score each token of the prompt", err);
    struct json *entries = json_new_array();
    size_t at = 0;
    JSON_EACH (score, scores) {
        if (at++ < tokens->count - (size_t)steering->n_scored)
            continue;
        struct piece piece = piece_of(steering, tokens->ids[at - 1]);
        struct json *entry = json_push_object(entries);
        json_set_int(entry, "id", tokens->ids[at - 1]);
        json_set(entry, "token", json_new_strn(piece.text, piece.len));
        json_set(entry, "logprob", json_copy(json_get(json_first(score), "logprob")));
    }
    send_result(steering, (struct result){RESULT_TEXT, .text = "", .logprobs = entries});
    json_free(entries);
    return finish_choice(steering, now_ms);
}

static enum reading take_tokens(struct steering *steering, const struct json *ids, int64_t now_ms,
                                struct err *err)
{
    struct filter *filter = steering->reply.filter;
    JSON_EACH (id, filter_finished(filter) ? NULL : ids) {
        int64_t token = json_as_int(id, -1);
        if (token < 0 || token >= steering->target->lexicon->n_tokens)
            return fail_reply("wrote a token that the model does not have", err);
        if (is_allowed(steering, (int32_t)token))
            accept_token(steering, (int32_t)token);
        else if (steering->purpose == PURPOSE_CORRECT)
            return fail_reply("wrote a token that it was not allowed", err);
        else if (!steering->allowed.count)
            filter_cut_off(filter);
        if (filter_finished(filter) || steering->allowed.count)
            break;
    }
    if (filter_finished(filter))
        return finish_choice(steering, now_ms);
    reply_send(&steering->reply);
    return steering->allowed.count ? READING_NEEDS_REQUEST : READING_GOES_ON;
}

enum reading steering_take(struct steering *steering, const struct json *event, int64_t now_ms,
                           struct err *err)
{
    const struct json *choice = json_first(json_get(event, "choices"));
    const struct json *ids = json_get(choice, "token_ids");
    bool is_first = !steering->has_heard;
    steering->has_heard |= json_first(ids) != NULL;
    steering->has_ended |= json_str(choice, "finish_reason", NULL) != NULL;
    if (is_first && steering->has_heard)
        prefixes_add(steering->target->prefixes, steering->owner, steering->tokens.ids,
                     steering->n_sent);
    if (steering->purpose == PURPOSE_READ) {
        steering->n_read = steering->n_sent;
        return READING_GOES_ON;
    }
    steering->first_token_ms = steering->first_token_ms ? steering->first_token_ms : now_ms;
    if (steering->purpose == PURPOSE_SCORE)
        return take_scores(steering, json_get(choice, "prompt_logprobs"), now_ms, err);
    return json_first(ids) ? take_tokens(steering, ids, now_ms, err) : READING_GOES_ON;
}

/* vLLM has stopped where Kennel would not, as after a slice or a correction. */
enum reading steering_end(struct steering *steering, struct err *err)
{
    return steering->has_heard && steering->has_ended
               ? READING_NEEDS_REQUEST
               : fail_reply("ended its reply in the middle", err);
}
