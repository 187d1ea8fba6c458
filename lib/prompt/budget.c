#include "lib/prompt/budget.h"

#include "lib/common/hash.h"
#include "lib/common/utf8.h"

/* Code has three or four. The bound keeps a huge file from being tokenised whole. */
#define MAX_BYTES_PER_TOKEN 8
#define LANDMARK_BYTES 64

static size_t text_len(const struct vocabulary *vocabulary, const int32_t *ids, size_t count)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += vocabulary_text(vocabulary, ids[i]).len;
    return len;
}

static bool encode_within(const struct vocabulary *vocabulary, struct span text, size_t max_tokens,
                          struct tokens *tokens)
{
    tokens->count = 0;
    vocabulary_encode_plain(vocabulary, text.text, text.len, tokens);
    return tokens->count <= max_tokens;
}

static struct span cut_to_lines(struct span text, size_t max_len)
{
    if (text.len <= max_len)
        return text;
    struct span head = span_head(text, span_char_start(text, max_len));
    size_t whole_lines = head.len - span_last_line(head).len;
    return whole_lines > head.len / 2 ? span_head(head, whole_lines) : head;
}

bool budget_keep_start(const struct vocabulary *vocabulary, struct span text, size_t max_tokens,
                       struct tokens *out)
{
    struct tokens tokens = {0};
    struct span kept = cut_to_lines(text, max_tokens * MAX_BYTES_PER_TOKEN);
    while (!encode_within(vocabulary, kept, max_tokens, &tokens)) {
        size_t fitting = text_len(vocabulary, tokens.ids, max_tokens);
        kept = cut_to_lines(kept, MIN(fitting, kept.len - 1));
    }
    tokens_append(out, &tokens);
    tokens_release(&tokens);
    return kept.len == text.len;
}

static size_t round_up(size_t offset, size_t step)
{
    return (offset + step - 1) / step * step;
}

/* The first line's start at or after `offset`, which may be past the text's end. */
static size_t line_start_from(struct span text, size_t offset)
{
    return offset ? offset + span_first_line(span_from(text, offset - 1)).len : 0;
}

static uint64_t prominence(struct span text, size_t at)
{
    return bytes_hash(0, text.text + at, MIN(text.len - at, LANDMARK_BYTES));
}

/* A line that outranks all others within half a step. Its neighbours alone decide that, so it is
 * found again after an edit further up. */
static bool is_landmark(struct span text, size_t at, size_t step)
{
    uint64_t own = prominence(text, at);
    for (size_t other = line_start_from(text, at - MIN(at, step / 2));
         other <= at + step / 2 && other < text.len; other = line_start_from(text, other + 1)) {
        if (other != at && prominence(text, other) >= own)
            return false;
    }
    return true;
}

/* The first place to cut at or after `offset`. */
static size_t cut_from(struct span text, size_t offset, size_t step)
{
    if (offset == 0)
        return 0;
    size_t reach = (text.len - offset) / 2; /* tidiness may cost half of what fits, no more */
    for (size_t at = line_start_from(text, offset); at - offset <= reach && at < text.len;
         at = line_start_from(text, at + 1)) {
        if (is_landmark(text, at, step))
            return at;
    }
    while (round_up(offset, step) - offset > reach)
        step /= 2;
    size_t cut = round_up(offset, step);
    size_t line_start = line_start_from(text, cut);
    if (line_start - offset <= reach)
        cut = line_start;
    while (cut < text.len && utf8_is_continuation(text.text[cut]))
        cut++;
    return cut;
}

bool budget_keep_end(const struct vocabulary *vocabulary, struct span text, size_t max_tokens,
                     size_t step, struct tokens *out)
{
    struct tokens tokens = {0};
    size_t cut = cut_from(text, text.len - MIN(text.len, max_tokens * MAX_BYTES_PER_TOKEN), step);
    while (!encode_within(vocabulary, span_from(text, cut), max_tokens, &tokens)) {
        size_t excess = text_len(vocabulary, tokens.ids, tokens.count - max_tokens);
        cut = cut_from(text, MIN(cut + MAX(excess, 1), text.len), step);
    }
    tokens_append(out, &tokens);
    tokens_release(&tokens);
    return cut == 0;
}
