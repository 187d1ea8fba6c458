#include "inference/generation.h"

#include "inference/logprobs.h"
#include "lib/common/clock.h"
#include "lib/prompt/edit.h"
#include "lib/prompt/fill.h"
#include "lib/prompt/grammar/reply_grammar.h"
#include "lib/prompt/vocabulary.h"

/* No editor waits for more than this. A longer reply goes on in the background, as further choices
 * do from the start, so that nobody can hold every slot against other people's keystrokes. */
#define LONGEST_URGENT_REPLY 256
#define LONGEST_URGENT_COPY 1024 /* more, for a rewrite */
#define GLANCE_SAVING_SHARE 4    /* of a glance's length, which it must save */
#define LONGEST_GUESS 12         /* of a draft that copies no region */
#define BACKGROUND PRIORITY_CHAT

static const struct vocabulary *vocabulary_of(const struct generation *generation)
{
    return generation->tools->workshop->lexicon.vocabulary;
}

static struct piece piece_of(const struct generation *generation, int32_t token)
{
    return generation->task.kind == TASK_CHAT
               ? vocabulary_chat_piece(vocabulary_of(generation), token)
               : vocabulary_piece(vocabulary_of(generation), token);
}

static void send_result(struct generation *generation, struct result result)
{
    struct outbox *outbox = &generation->tools->workshop->outbox;
    outbox_add(outbox, generation->lease, result, generation->task.stream);
}

static struct json *logprob_of(const struct generation *generation, const float *logits,
                               int32_t token)
{
    return logprobs_entry(vocabulary_of(generation), logits,
                          generation->tools->workshop->runner.n_vocab, token,
                          MAX(generation->task.n_logprobs, 0));
}

static void schedule(struct choice *choice, int first_output, enum task_priority priority)
{
    struct generation *generation = choice->generation;
    const struct tokens *prompt = &generation->prompt.tokens;
    int context = scheduler_longest_context(&generation->tools->scheduler);
    int32_t *tokens = xreallocarray(NULL, context + MAX_DRAFT, sizeof *tokens);
    memcpy(tokens, prompt->ids, prompt->count * sizeof *tokens);
    choice->sequence = (struct sequence){
        .text = {generation->owner, tokens, (int)prompt->count, generation->prompt.n_settled},
        .first_output = first_output,
        .longest = (int)prompt->count + generation->prompt.max_tokens,
        .priority = priority,
        .adapter = generation->task.adapter_digest};
    choice->scheduled = true;
    scheduler_add(&generation->tools->scheduler, &choice->sequence);
}

static void unschedule(struct choice *choice)
{
    if (choice->scheduled)
        scheduler_remove(&choice->generation->tools->scheduler, &choice->sequence);
    choice->scheduled = false;
}

static void read_region(struct generation *generation)
{
    const struct task *task = &generation->task;
    enum edit_format format = edit_format_of(task);
    if (format == EDIT_NONE || task->response_format != RESPONSE_TEXT)
        return;
    struct buf text = {0};
    edit_read_region(format, span_of(task->inputs[0].text), &text);
    buf_add_str(&text, edit_closing(format));
    const struct tokenizer *tokenizer = &vocabulary_of(generation)->tokenizer;
    tokenizer->encode(tokenizer->context, buf_str(&text), text.len, true, &generation->copy);
    /* Zeta 2.1 ends where its change does. */
    generation->may_settle = format != EDIT_ZETA2_1 && !task_is_exact(task) && !task->ignore_eos;
    buf_release(&text);
}

static void add_choices(struct generation *generation)
{
    const struct task *task = &generation->task;
    generation->choices = xcalloc(task->n_choices, sizeof *generation->choices);
    generation->n_unfinished = task->n_choices;
    for (int i = 0; i < task->n_choices; i++) {
        generation->choices[i] =
            (struct choice){.generation = generation,
                            .rewrite.copy = generation->copy.count ? &generation->copy : NULL,
                            .sampler = sampler_new(&task->sampling, i),
                            .reply = reply_new(&generation->tools->workshop->outbox,
                                               generation->lease, i, task, &generation->prompt)};
    }
}

static int compile_grammar(struct generation *generation, struct err *err)
{
    const struct reply_form *form = &generation->prompt.form;
    struct buf grammar = {0};
    int rc = reply_grammar_write(&generation->task, form, &grammar, err);
    if (rc == 0)
        rc = guide_init(&generation->guide, &generation->tools->workshop->lexicon,
                        &generation->task, form, buf_str(&grammar), err);
    buf_release(&grammar);
    return rc;
}

/* Takes `logprobs`. They leave step by step, since a whole prompt's can be hundreds of megabytes.
 */
static void echo_to_all(struct generation *generation, const char *text, struct json *logprobs)
{
    for (int i = 0; i < generation->task.n_choices && (*text || logprobs); i++)
        outbox_add(&generation->tools->workshop->outbox, generation->lease,
                   (struct result){RESULT_TEXT, i, text, .logprobs = logprobs}, true);
    json_free(logprobs);
}

static void echo_prompt(struct generation *generation)
{
    const struct task_input *input = &generation->task.inputs[0];
    struct buf text = {0};
    if (input->text)
        buf_add_str(&text, input->text);
    else
        lexicon_decode(&generation->tools->workshop->lexicon, input->tokens, input->n_tokens,
                       &text);
    struct json *logprobs = generation->task.n_logprobs >= 0 ? json_new_array() : NULL;
    if (logprobs)
        json_push(logprobs, logprob_of(generation, NULL, generation->prompt.tokens.ids[0]));
    echo_to_all(generation, buf_str(&text), logprobs);
    buf_release(&text);
}

/* Only an editor's request is worth a glance: it will ask again, and others want their answer from
 * all that they sent. A glance is right less often, so it is for prompts that would come too late.
 */
static void build_glance(struct generation *generation)
{
    const struct task *task = &generation->task;
    size_t n_tokens = (size_t)generation->tools->glance_tokens;
    if (n_tokens == 0 || generation->prompt.tokens.count <= 2 * n_tokens ||
        task->kind != TASK_FILL || !task->fill.typed || task->max_tokens == 0 ||
        task->n_choices > 1 || task->reference || task_priority(task) != PRIORITY_COMPLETION)
        return;
    fill_glance_build(vocabulary_of(generation), task, n_tokens, &generation->other);
    if (!str_eq(generation->other.healed, generation->prompt.healed))
        generation->other.tokens.count = 0;
}

struct generation *generation_new(struct generation_tools *tools, struct lease lease,
                                  struct task *task, struct err *err)
{
    int64_t now_us = monotonic_us();
    struct prompt prompt = {0};
    /* A fill is cut to fit, so everybody who types can have one of the many short slots. */
    int context = task->kind == TASK_FILL ? scheduler_usual_context(&tools->scheduler)
                                          : scheduler_longest_context(&tools->scheduler);
    if (prompt_build(tools->workshop->lexicon.vocabulary, task, context, &prompt, err) < 0)
        return NULL;
    int n_scored = task->reference ? prompt_add_reference(tools->workshop->lexicon.vocabulary,
                                                          task->reference, context, &prompt)
                                   : 0;
    struct generation *generation = xmalloc(sizeof *generation);
    *generation = (struct generation){
        .tools = tools,
        .lease = lease,
        .task = *task,
        .owner = task_cache_owner(task),
        .prompt = prompt,
        .n_scored = n_scored,
        .usage = {.prompt_tokens = (int)prompt.tokens.count, .truncated = prompt.truncated},
        .started_us = now_us};
    *task = (struct task){0};
    sampling_apply_defaults(&generation->task.sampling, &tools->workshop->lexicon.sampling);
    read_region(generation);
    build_glance(generation);
    add_choices(generation);
    if (compile_grammar(generation, err) < 0) {
        generation_free(generation);
        return NULL;
    }
    return generation;
}

static int n_to_read(const struct generation *generation, const struct prompt *prompt)
{
    const struct cache *cache = &generation->tools->scheduler.cache;
    struct cached_text text = {generation->owner, prompt->tokens.ids, (int)prompt->tokens.count};
    return text.n_tokens - cache_look_up(cache, cache->limits.layout.n_pools - 1, &text).n_cached;
}

/* The two heal the same text, and the choices' filters point at that of the first. */
static void swap_prompts(struct generation *generation)
{
    struct tokens tokens = generation->prompt.tokens;
    generation->prompt.tokens = generation->other.tokens;
    generation->other.tokens = tokens;
    generation->is_glance = !generation->is_glance;
}

void generation_widen(struct generation *generation)
{
    swap_prompts(generation);
    generation->is_widening = generation->task.background = true;
    generation->n_unfinished = 1;
    free(generation->choices[0].sequence.text.tokens);
    schedule(&generation->choices[0], (int)generation->prompt.tokens.count - 1,
             task_priority(&generation->task));
}

void generation_start(struct generation *generation)
{
    int least_saving = generation->tools->glance_tokens / GLANCE_SAVING_SHARE;
    if (generation->other.tokens.count > 0 &&
        2 * n_to_read(generation, &generation->other) + least_saving <
            n_to_read(generation, &generation->prompt)) {
        swap_prompts(generation);
        generation->usage.prompt_tokens = (int)generation->prompt.tokens.count;
        generation->usage.truncated = true;
    }
    int last = (int)generation->prompt.tokens.count - 1;
    bool echoes = generation->task.echo && generation->task.kind == TASK_RAW;
    bool scores_prompt = echoes && generation->task.n_logprobs >= 0;
    schedule(&generation->choices[0], scores_prompt ? 0 : last - generation->n_scored,
             task_priority(&generation->task));
    send_result(generation, (struct result){RESULT_ACCEPTED, .usage = generation->usage});
    if (echoes)
        echo_prompt(generation);
}

void generation_free(struct generation *generation)
{
    for (int i = 0; i < generation->task.n_choices; i++) {
        struct choice *choice = &generation->choices[i];
        unschedule(choice);
        free(choice->sequence.text.tokens);
        sampler_release(&choice->sampler);
        reply_release(&choice->reply);
        guide_release(&choice->guide);
    }
    free(generation->choices);
    free(generation->owner);
    free(generation->earlier.ids);
    free(generation->copy.ids);
    guide_release(&generation->guide);
    prompt_release(&generation->prompt);
    prompt_release(&generation->other);
    task_release(&generation->task);
    free(generation);
}

static bool writes_healed_text(void *context, int32_t token)
{
    const struct choice *choice = context;
    const char *pending = filter_pending(choice->reply.filter);
    struct piece piece = vocabulary_piece(vocabulary_of(choice->generation), token);
    return !piece.is_control && memcmp(piece.text, pending, MIN(piece.len, strlen(pending))) == 0;
}

static struct draft_source draft_source(struct choice *choice)
{
    const struct tokens *earlier = &choice->generation->earlier;
    bool healing = *filter_pending(choice->reply.filter) != '\0';
    return (struct draft_source){
        choice->sequence.text.tokens, choice->sequence.text.n_tokens,      earlier->ids,
        (int)earlier->count,          healing ? writes_healed_text : NULL, choice};
}

/* Nothing is sampled after such a token, so it need not be computed even when it is right. */
static bool ends_reply(const struct generation *generation, int32_t token)
{
    struct piece piece = piece_of(generation, token);
    for (size_t i = 0; i < generation->task.n_stops; i++) {
        if (strstr(piece.text, generation->task.stops[i]))
            return true;
    }
    return piece.is_end || piece.is_control;
}

void generation_turn_pages(struct generation *generation)
{
    struct choice *first = &generation->choices[0];
    first->sequence.is_held =
        generation->task.kind == TASK_CHAT && first->scheduled && first->sequence.slot >= 0 &&
        chat_pages_follow(&generation->tools->pages, &first->sequence,
                          (int)generation->prompt.tokens.count, &generation->pages);
}

void generation_draft(struct generation *generation, int n_sequences)
{
    for (int i = 0; i < generation->task.n_choices; i++) {
        struct choice *choice = &generation->choices[i];
        struct sequence *sequence = &choice->sequence;
        if (!choice->scheduled || generation->is_widening)
            continue;
        int n_left = generation->prompt.max_tokens - filter_n_tokens(choice->reply.filter);
        const struct drafter *drafter = &generation->tools->drafter;
        int count = rewrite_draft(&choice->rewrite, drafter_token_cost(drafter, n_sequences),
                                  sequence->draft, MIN(n_left - 1, MAX_DRAFT));
        choice->is_copying = count > 0;
        if (!choice->is_copying)
            count = drafter_propose(drafter, draft_source(choice), n_sequences, sequence->draft,
                                    MIN(n_left - 1, LONGEST_GUESS));
        sequence->n_draft = 0;
        while (sequence->n_draft < count &&
               !ends_reply(generation, sequence->draft[sequence->n_draft]))
            sequence->n_draft++;
    }
}

static void finish_choice(struct choice *choice)
{
    struct generation *generation = choice->generation;
    unschedule(choice);
    guide_release(&choice->guide);
    generation->usage.completion_tokens += filter_n_tokens(choice->reply.filter);
    generation->usage.reasoning_tokens += choice->reply.n_reasoning_tokens;
    if (--generation->n_unfinished > 0)
        return;
    generation->usage.decode_ms = (double)(monotonic_us() - generation->prompt_read_us) / 1000;
    send_result(generation, (struct result){RESULT_DONE, .usage = generation->usage});
}

static void finish_prompt(struct generation *generation)
{
    generation->prompt_read_us = monotonic_us();
    generation->usage.prefill_ms =
        (double)(generation->prompt_read_us - generation->started_us) / 1000;
    generation->usage.cached_tokens = generation->choices[0].sequence.n_reused;
    for (int i = 1; i < generation->task.n_choices; i++) {
        struct choice *choice = &generation->choices[i];
        if (!filter_finished(choice->reply.filter)) {
            schedule(choice, generation->usage.prompt_tokens - 1, BACKGROUND);
            continue;
        }
        reply_send(&choice->reply);
        finish_choice(choice);
    }
}

static const struct tokens *review_token(void *guide, int32_t token)
{
    return guide_allows(guide, token) ? NULL : guide_allowed(guide);
}

/* -1 if the grammar leaves none. */
static int32_t choose_token(struct choice *choice, float *logits)
{
    struct generation_tools *tools = choice->generation->tools;
    const char *pending = filter_pending(choice->reply.filter);
    struct tokens allowed = {0};
    if (*pending)
        vocabulary_continuations(vocabulary_of(choice->generation), pending, &allowed);
    struct sampler_input input = {.logits = logits,
                                  .n_vocab = tools->workshop->runner.n_vocab,
                                  .history = choice->sequence.text.tokens,
                                  .n_history = choice->sequence.text.n_tokens,
                                  .allowed = allowed.count ? &allowed : NULL,
                                  .scratch = tools->candidates,
                                  .review = review_token,
                                  .context = &choice->guide};
    int32_t token = sampler_choose(&choice->sampler, &input);
    free(allowed.ids);
    if (tools->drafting && token >= 0 && !choice->is_copying) {
        struct draft_source source = draft_source(choice);
        drafter_learn(&tools->drafter, &source, token);
    }
    return token;
}

static int32_t generate_token(struct choice *choice, float *logits)
{
    struct generation *generation = choice->generation;
    struct generation_tools *tools = generation->tools;
    bool scored = generation->task.n_logprobs >= 0;
    if (scored)
        memcpy(tools->raw_logits, logits, tools->workshop->runner.n_vocab * sizeof *logits);
    int32_t token = choose_token(choice, logits);
    if (token < 0) {
        filter_cut_off(choice->reply.filter);
        return token;
    }
    guide_accept(&choice->guide, token);
    reply_add(&choice->reply, piece_of(generation, token),
              scored ? logprob_of(generation, tools->raw_logits, token) : NULL);
    if (reply_is_parsed(&choice->reply))
        guide_follow(&choice->guide, choice->reply.parser);

    struct cached_text *text = &choice->sequence.text;
    if (text->n_tokens < scheduler_longest_context(&tools->scheduler))
        text->tokens[text->n_tokens++] = token;
    else if (!filter_finished(choice->reply.filter))
        filter_cut_off(choice->reply.filter);
    choice->sequence.first_output = text->n_tokens - 1;
    int n_prompt = (int)generation->prompt.tokens.count;
    if (text->n_tokens > n_prompt)
        rewrite_follow(&choice->rewrite, text->tokens + n_prompt, text->n_tokens - n_prompt);
    return token;
}

static void finish_as_copy(struct choice *choice)
{
    const struct tokens *copy = &choice->generation->copy;
    for (size_t i = choice->rewrite.at; i < copy->count; i++)
        reply_add(&choice->reply, piece_of(choice->generation, copy->ids[i]), NULL);
    reply_add(&choice->reply, (struct piece){"", .is_control = true, .is_end = true}, NULL);
}

/* Each token is sampled as it would be without a draft; a right guess only means that the logits
 * after it are already there. */
static void generate(struct choice *choice, int batch_index, int n_drafted)
{
    struct generation *generation = choice->generation;
    struct runner *runner = &generation->tools->workshop->runner;
    if (!choice->guide.task)
        guide_copy(&choice->guide, &generation->guide);
    generation->usage.drafted_tokens += n_drafted;
    for (int i = 0; !filter_finished(choice->reply.filter); i++) {
        int32_t token = generate_token(choice, runner_logits(runner, batch_index + i));
        if (i == n_drafted || token != choice->sequence.draft[i])
            break;
        generation->usage.accepted_draft_tokens++;
    }
    if (generation->may_settle && rewrite_is_settled(&choice->rewrite))
        finish_as_copy(choice);
    reply_send(&choice->reply);
    if (filter_finished(choice->reply.filter))
        finish_choice(choice);
    else if (filter_n_tokens(choice->reply.filter) >
             LONGEST_URGENT_REPLY + MIN((int)generation->copy.count, LONGEST_URGENT_COPY))
        scheduler_demote(&generation->tools->scheduler, &choice->sequence, BACKGROUND);
}

/* For an echo: each of the prompt's tokens up to `end`, by the logits of the token before it. */
static void score_prompt(struct sequence *sequence, int index_of_start, int end)
{
    struct generation *generation = choice_of(sequence)->generation;
    struct runner *runner = &generation->tools->workshop->runner;
    struct json *logprobs = json_new_array();
    while (sequence->first_output < end) {
        int position = sequence->first_output++;
        json_push(logprobs, logprob_of(generation, runner_logits(runner, index_of_start + position),
                                       sequence->text.tokens[position + 1]));
    }
    echo_to_all(generation, "", logprobs);
}

void generation_advance(const struct step_part *part, int batch_index)
{
    struct sequence *sequence = part->sequence;
    struct generation *generation = choice_of(sequence)->generation;
    int end = part->position + part->n_tokens, last = sequence->text.n_tokens - 1;
    int index_of_start = batch_index - part->position;
    if (sequence->first_output < MIN(end, last))
        score_prompt(sequence, index_of_start, MIN(end, last));
    if (end <= last)
        return;
    if (generation->is_widening) {
        unschedule(choice_of(sequence));
        generation->n_unfinished = 0;
        return;
    }
    if (!generation->prompt_read_us)
        finish_prompt(generation);
    generate(choice_of(sequence), index_of_start + last, part->n_drafted);
}
