#include "inference/guide.h"

#include "lib/common/utf8.h"
#include "lib/prompt/grammar/reply_grammar.h"

#include <math.h>

/* The engine takes about 100 bytes for each token that it checks at once. */
#define CHECKED_AT_ONCE 2048

static struct piece piece_of(const struct guide *guide, int32_t token)
{
    return vocabulary_chat_piece(guide->lexicon->vocabulary, token);
}

static bool can_be_completed(const char *start, size_t len)
{
    char low[4] = "\x80\x80\x80\x80", high[4] = "\xBF\xBF\xBF\xBF";
    memcpy(low, start, len);
    memcpy(high, start, len);
    return utf8_valid_len(low, 4) > len || utf8_valid_len(high, 4) > len;
}

/* Whether the reply would still be the start of valid UTF-8, without a NUL. */
static bool continues_text(struct guide *guide, struct piece piece)
{
    struct buf *text = &guide->character;
    size_t before = text->len;
    buf_add(text, piece.text, piece.len);
    size_t valid = utf8_valid_len(text->data, text->len), left = text->len - valid;
    bool continues = !memchr(piece.text, '\0', piece.len) &&
                     (left == 0 || (left < 4 && can_be_completed(text->data + valid, left)));
    buf_truncate(text, before);
    return continues;
}

static bool is_constrained(const struct guide *guide)
{
    return guide->grammar && !guide->waits;
}

/* All that can be said without the grammar. A control token would match by its spelling, and then
 * be missing from the text. */
static bool is_eligible(struct guide *guide, int32_t token)
{
    struct piece piece = piece_of(guide, token);
    if (is_constrained(guide))
        return piece.is_end || (!piece.is_control && continues_text(guide, piece));
    if (guide->waits)
        return !piece.is_end;
    return guide->task->tool_choice != TOOL_CHOICE_NONE || guide->task->n_tools == 0 ||
           !str_eq(piece.text, CALL_OPENER);
}

/* Keeps those that the grammar takes, and returns their number. */
static size_t keep_grammatical(const struct guide *guide, int32_t *tokens, size_t count)
{
    size_t n_kept = 0;
    for (size_t start = 0; start < count; start += CHECKED_AT_ONCE) {
        llama_token_data data[CHECKED_AT_ONCE];
        llama_token_data_array batch = {data, MIN(count - start, CHECKED_AT_ONCE), .selected = -1};
        for (size_t i = 0; i < batch.size; i++)
            data[i] = (llama_token_data){.id = tokens[start + i]};
        llama_sampler_apply(guide->grammar, &batch);
        for (size_t i = 0; i < batch.size; i++)
            if (isfinite(data[i].logit))
                tokens[n_kept++] = data[i].id;
    }
    return n_kept;
}

bool guide_allows(struct guide *guide, int32_t token)
{
    return is_eligible(guide, token) &&
           (!is_constrained(guide) || keep_grammatical(guide, &token, 1) == 1);
}

/* Between values only a few characters can come, which rules most tokens out unread. */
static void find_refused_bytes(const struct guide *guide, bool refused[256])
{
    const struct lexicon *lexicon = guide->lexicon;
    int32_t tokens[LEXICON_ASCII];
    size_t count = 0;
    for (int byte = 0; byte < LEXICON_ASCII; byte++) {
        refused[byte] = lexicon->ascii_tokens[byte] >= 0;
        if (refused[byte])
            tokens[count++] = lexicon->ascii_tokens[byte];
    }
    for (count = keep_grammatical(guide, tokens, count); count > 0; count--)
        refused[(unsigned char)piece_of(guide, tokens[count - 1]).text[0]] = false;
}

const struct tokens *guide_allowed(struct guide *guide)
{
    const struct lexicon *lexicon = guide->lexicon;
    bool refused[256] = {0};
    if (is_constrained(guide))
        find_refused_bytes(guide, refused);
    guide->allowed.count = 0;
    for (int32_t token = 0; token < lexicon->n_tokens; token++) {
        unsigned char first = lexicon->pieces.data[lexicon->piece_starts[token]];
        if ((!refused[first] || llama_vocab_is_eog(lexicon->vocab, token)) &&
            is_eligible(guide, token))
            tokens_add(&guide->allowed, token);
    }
    if (is_constrained(guide))
        guide->allowed.count = keep_grammatical(guide, guide->allowed.ids, guide->allowed.count);
    return &guide->allowed;
}

/* Reasoning's closing mark is a token of its own, and the parser may not have seen it yet. */
void guide_accept(struct guide *guide, int32_t token)
{
    struct piece piece = piece_of(guide, token);
    if (guide->waits) {
        guide->waits = !str_eq(piece.text, REASONING_CLOSER);
    } else if (guide->grammar && !piece.is_end) {
        llama_sampler_accept(guide->grammar, token);
        buf_add(&guide->character, piece.text, piece.len);
        buf_consume(&guide->character, utf8_valid_len(guide->character.data, guide->character.len));
    }
}

static void drop_grammar(struct guide *guide)
{
    if (guide->grammar)
        llama_sampler_free(guide->grammar);
    guide->grammar = NULL;
    guide->follows_call = false;
    buf_release(&guide->character);
}

/* False, and no grammar, if the text so far is not a start that it takes. */
static bool start_grammar(struct guide *guide, const char *grammar, struct span so_far)
{
    struct tokens tokens = {0};
    guide->grammar = llama_sampler_init_grammar(guide->lexicon->vocab, grammar, "root");
    vocabulary_encode_plain(guide->lexicon->vocabulary, so_far.text, so_far.len, &tokens);
    for (size_t i = 0; guide->grammar && i < tokens.count; i++) {
        if (guide_allows(guide, tokens.ids[i]))
            guide_accept(guide, tokens.ids[i]);
        else
            drop_grammar(guide);
    }
    free(tokens.ids);
    return guide->grammar != NULL;
}

void guide_follow(struct guide *guide, struct reply_parser *parser)
{
    struct span call = reply_parser_open_call(parser);
    guide->waits &= reply_parser_is_reasoning(parser);
    if (call.len == 0 && guide->follows_call)
        drop_grammar(guide);
    if (call.len > 0 && !guide->grammar && !guide->tried_call) {
        struct buf grammar = {0};
        reply_grammar_write_any_call(guide->format, &grammar);
        guide->follows_call = start_grammar(guide, buf_str(&grammar), call);
        buf_release(&grammar);
    }
    guide->tried_call = call.len > 0;
    if (guide->grammar)
        reply_parser_trust_call(parser);
}

int guide_init(struct guide *guide, const struct lexicon *lexicon, const struct task *task,
               const struct reply_form *form, const char *grammar, struct err *err)
{
    *guide = (struct guide){lexicon, task, .format = form->format};
    bool reasons = reply_form_opens_reasoning(form);
    if (str_empty(grammar))
        return 0;
    if (!start_grammar(guide, grammar, span_of(reasons ? "" : form->opening)))
        return fail_invalid(err, "the engine could not make a grammar of the request's schemas; "
                                 "simplify them");
    guide->waits = reasons;
    return 0;
}

void guide_release(struct guide *guide)
{
    drop_grammar(guide);
    free(guide->allowed.ids);
    *guide = (struct guide){0};
}
