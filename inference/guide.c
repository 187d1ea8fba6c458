#include "inference/guide.h"

#include "lib/prompt/grammar/reply_grammar.h"

static struct piece piece_of(const struct guide *guide, int32_t token)
{
    return vocabulary_chat_piece(guide->lexicon->vocabulary, token);
}

static bool is_constrained(const struct guide *guide)
{
    return guide->grammar && !guide->waits;
}

/* A control token would match by its spelling, and then be missing from the text. */
bool guide_allows(struct guide *guide, int32_t token)
{
    struct piece piece = piece_of(guide, token);
    if (is_constrained(guide) && piece.is_end)
        return matcher_is_whole(guide->matcher);
    if (is_constrained(guide))
        return !piece.is_control && piece.len > 0 &&
               matcher_allows(guide->matcher, (struct span){piece.text, piece.len});
    if (guide->waits)
        return !piece.is_end;
    return guide->task->tool_choice != TOOL_CHOICE_NONE || guide->task->n_tools == 0 ||
           !guide->call ||
           !span_eq(span_of(piece.text), span_trim(span_of(guide->call->outer.before)));
}

/* Only reserved tokens can be control or end tokens, and looking at a piece is slow. */
static void list_grammatical(struct guide *guide)
{
    const struct vocabulary *vocabulary = guide->lexicon->vocabulary;
    struct tokens *allowed = &guide->allowed;
    size_t n_kept = 0;
    matcher_add_allowed(guide->matcher, vocabulary, allowed);
    for (size_t i = 0; i < allowed->count; i++) {
        int32_t token = allowed->ids[i];
        if (!vocabulary_is_reserved(vocabulary, token) ||
            !(piece_of(guide, token).is_control || piece_of(guide, token).is_end))
            allowed->ids[n_kept++] = token;
    }
    allowed->count = n_kept;
    int32_t n_tokens = matcher_is_whole(guide->matcher) ? guide->lexicon->n_tokens : 0;
    for (int32_t token = 0; token < n_tokens; token++)
        if (vocabulary_is_reserved(vocabulary, token) && piece_of(guide, token).is_end)
            tokens_add(allowed, token);
}

const struct tokens *guide_allowed(struct guide *guide)
{
    guide->allowed.count = 0;
    if (is_constrained(guide))
        list_grammatical(guide);
    for (int32_t token = 0; !is_constrained(guide) && token < guide->lexicon->n_tokens; token++)
        if (guide_allows(guide, token))
            tokens_add(&guide->allowed, token);
    return &guide->allowed;
}

/* Reasoning's closing mark is a token of its own, and the parser may not have seen it yet. */
void guide_accept(struct guide *guide, int32_t token)
{
    struct piece piece = piece_of(guide, token);
    if (guide->waits) {
        guide->waits = !str_eq(piece.text, guide->reasoning_closer);
    } else if (guide->grammar && !piece.is_end) {
        matcher_take(guide->matcher, (struct span){piece.text, piece.len});
    }
}

static void drop_grammar(struct guide *guide)
{
    matcher_free(guide->matcher);
    automaton_free(guide->own_grammar);
    guide->matcher = NULL;
    guide->grammar = guide->own_grammar = NULL;
    guide->follows_call = false;
}

/* Fails, with no grammar, if the text so far is not a start that it takes. */
static int start_grammar(struct guide *guide, const char *grammar, struct span so_far,
                         struct err *err)
{
    guide->grammar = guide->own_grammar = automaton_compile(grammar, err);
    if (!guide->grammar)
        return -1;
    guide->matcher = matcher_new(guide->grammar);
    if (matcher_take(guide->matcher, so_far))
        return 0;
    drop_grammar(guide);
    return fail_invalid(err, "the request's schemas allow no reply that starts as this model's "
                             "must" REMEDY "simplify them");
}

void guide_follow(struct guide *guide, struct reply_parser *parser)
{
    struct span call = reply_parser_open_call(parser);
    guide->waits &= reply_parser_is_reasoning(parser);
    if (call.len == 0 && guide->follows_call)
        drop_grammar(guide);
    if (call.len > 0 && !guide->grammar && !guide->tried_call) {
        struct buf grammar = {0};
        struct err ignored;
        reply_grammar_write_any_call(guide->call, &grammar);
        guide->follows_call = start_grammar(guide, buf_str(&grammar), call, &ignored) == 0;
        buf_release(&grammar);
    }
    guide->tried_call = call.len > 0;
    if (guide->grammar)
        reply_parser_trust_call(parser);
}

int guide_init(struct guide *guide, const struct lexicon *lexicon, const struct task *task,
               const struct reply_form *form, const char *grammar, struct err *err)
{
    *guide = (struct guide){lexicon, task, .call = form->call,
                            .reasoning_closer = chat_format_reasoning_marks(form->format).after};
    bool reasons = reply_form_opens_reasoning(form);
    if (str_empty(grammar))
        return 0;
    guide->waits = reasons;
    guide->opening = reasons ? "" : form->opening;
    return start_grammar(guide, grammar, span_of(guide->opening), err);
}

void guide_copy(struct guide *guide, const struct guide *unused)
{
    *guide = *unused;
    guide->own_grammar = NULL;
    if (guide->grammar) {
        guide->matcher = matcher_new(guide->grammar);
        matcher_take(guide->matcher, span_of(guide->opening));
    }
}

void guide_release(struct guide *guide)
{
    drop_grammar(guide);
    free(guide->allowed.ids);
    *guide = (struct guide){0};
}
