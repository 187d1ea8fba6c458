#include "lib/prompt/fill.h"

#include "lib/prompt/budget.h"
#include "lib/prompt/cursor.h"
#include "lib/prompt/repository.h"

#define REPLY_TOKENS 256
/* The current file gets this many, or a quarter of a context that is more than four times that. */
#define FILE_TOKENS 2048
#define MAX_REPOSITORY_TOKENS 8192
#define PATH_TOKENS 96
#define N_FRAME_TOKENS 5 /* BOS, three markers and SentencePiece's opening space */
/* Enough text before a cut to be tokenised as it is in the whole. */
#define HEALING_SAMPLE_BYTES 96
#define MAX_ANCHORED_LINE_BYTES 200

/* The shares depend on the context alone, not on the text or on max_tokens: a warm-up and every
 * keystroke after it then cut in the same places. */
struct shares {
    size_t file, repository, healed;
    size_t step; /* by which the top of a long prefix moves */
};

static struct shares shares_of(size_t context, const struct fill *fill)
{
    size_t reply = MIN(context / 4, REPLY_TOKENS);
    size_t room = context - reply - N_FRAME_TOKENS;
    size_t kept_back = fill->n_snippets > 0 ? room * 3 / 8 : MIN(room / 8, PATH_TOKENS);
    if (fill->n_snippets == 0 && str_empty(fill->path))
        kept_back = 0;
    size_t file = MIN(room - kept_back, MAX(FILE_TOKENS, context / 4));
    return (struct shares){
        .file = file,
        .repository = MIN(room - file, MAX_REPOSITORY_TOKENS),
        .healed = MIN(reply / 2, FILL_MAX_HEALED_BYTES),
        .step = file / 2,
    };
}

size_t fill_snippet_tokens(size_t context)
{
    return shares_of(MAX(context, FILL_MIN_CONTEXT), &(struct fill){.n_snippets = 1}).repository;
}

struct span fill_anchor_line(struct span before)
{
    struct span line = span_last_line(before);
    return line.len > MAX_ANCHORED_LINE_BYTES ? span_from(line, line.len) : line;
}

void fill_anchor_at_line(struct fill *fill)
{
    struct span before = span_of(fill->prefix), line = fill_anchor_line(before);
    fill->typed = span_copy(line);
    fill->prefix[before.len - line.len] = '\0';
}

/* How many bytes at the end of `text` may be the start of a longer token. */
static size_t dangling_len(const struct vocabulary *vocabulary, struct span text, size_t max_len)
{
    size_t start = span_char_start(text, text.len - MIN(text.len, HEALING_SAMPLE_BYTES));
    struct tokens tokens = {0};
    vocabulary_encode_plain(vocabulary, text.text + start, text.len - start, &tokens);
    size_t dangling = 0, len = 0;
    for (size_t i = tokens.count; i-- > 0;) {
        struct span piece = vocabulary_text(vocabulary, tokens.ids[i]);
        if (len + piece.len > max_len || !span_ends_with(span_head(text, text.len - len), piece))
            break;
        len += piece.len;
        size_t cut = text.len - len;
        if (span_char_start(text, cut) == cut &&
            vocabulary_extends(vocabulary, span_from(text, cut)))
            dangling = len;
    }
    tokens_release(&tokens);
    return dangling;
}

/* The text before the cursor is prefix, middle and healed, in that order. */
struct parts {
    struct span prefix, middle, healed, suffix;
};

static struct parts parts_of(const struct vocabulary *vocabulary, const struct task *task,
                             const struct cursor *cursor, struct shares shares)
{
    struct span before = span_of_buf(&cursor->before);
    size_t anchor = cursor->anchor, end = before.len;
    if (vocabulary->middle == NO_TOKEN || end - anchor > shares.file / 2)
        anchor = end;
    if (!task_is_exact(task)) {
        /* The prefix ends between tokens too, or with a whole line, which models know best. */
        if (vocabulary->middle == NO_TOKEN ||
            !span_ends_with(span_head(before, anchor), span_of("\n")))
            anchor -= dangling_len(vocabulary, span_head(before, anchor), shares.healed);
        end -= dangling_len(vocabulary, span_from(before, anchor), shares.healed);
    }
    if (vocabulary->middle == NO_TOKEN)
        anchor = end;
    struct span suffix = span_from(span_of_buf(&cursor->after), cursor->n_closers);
    return (struct parts){
        .prefix = span_head(before, anchor),
        .middle = span_from(span_head(before, end), anchor),
        .healed = span_from(before, end),
        .suffix = vocabulary->family ? suffix : span_of(""),
    };
}

struct sections {
    struct repository_context repository;
    struct tokens prefix, suffix, middle;
};

/* SentencePiece's models expect a space before the first text, inside its first token. */
static bool encode_prefix(const struct vocabulary *vocabulary, struct span text, size_t max_tokens,
                          size_t step, struct sections *sections)
{
    struct buf spaced = {0};
    bool opens = vocabulary->adds_space && sections->repository.after_marker.count == 0 &&
                 sections->repository.before_marker.count == 0 &&
                 !(vocabulary->family && vocabulary->family->repository == FIM_REPOSITORY_GEMMA);
    if (opens && text.len > 0) {
        buf_add_char(&spaced, ' ');
        buf_add(&spaced, text.text, text.len);
        text = span_of_buf(&spaced);
    }
    bool whole = budget_keep_end(vocabulary, text, max_tokens, step, &sections->prefix);
    buf_release(&spaced);
    return whole;
}

/* False if any of the file was left out. */
static bool encode_file(const struct vocabulary *vocabulary, const struct parts *parts,
                        struct shares shares, struct sections *sections)
{
    size_t max_tokens = shares.file;
    bool whole = budget_keep_start(vocabulary, parts->suffix, max_tokens / 4, &sections->suffix);
    size_t left = max_tokens - sections->suffix.count;
    whole &= budget_keep_end(vocabulary, parts->middle, left, 1, &sections->middle);

    /* The middle is charged in large steps, so that typing does not push the prefix's top along. */
    size_t charge = MAX(max_tokens / 8, 1);
    size_t charged = vocabulary->middle == NO_TOKEN ? 0 : sections->middle.count / charge + 1;
    left -= MIN(left, charged * charge);
    return encode_prefix(vocabulary, parts->prefix, left, MAX(shares.step, 1), sections) && whole;
}

static void add_marker(struct tokens *out, int32_t marker)
{
    if (marker != NO_TOKEN)
        tokens_add(out, marker);
}

static void assemble(const struct vocabulary *vocabulary, const struct sections *sections,
                     struct tokens *out)
{
    bool suffix_first = vocabulary->family && vocabulary->family->order == FIM_SUFFIX_FIRST;
    add_marker(out, vocabulary->tokenizer.bos);
    tokens_append(out, &sections->repository.before_marker);
    if (suffix_first) {
        add_marker(out, vocabulary->suffix);
        tokens_append(out, &sections->suffix);
    }
    add_marker(out, vocabulary->prefix);
    tokens_append(out, &sections->repository.after_marker);
    tokens_append(out, &sections->prefix);
    if (!suffix_first) {
        add_marker(out, vocabulary->suffix);
        tokens_append(out, &sections->suffix);
    }
    add_marker(out, vocabulary->middle);
    tokens_append(out, &sections->middle);
}

static void build(const struct vocabulary *vocabulary, const struct task *task,
                  struct shares shares, struct prompt *prompt)
{
    shares.step *= MAX(vocabulary->tokenizer.n_per_token, 1);
    shares.file *= MAX(vocabulary->tokenizer.n_per_token, 1);
    shares.repository *= MAX(vocabulary->tokenizer.n_per_token, 1);
    struct cursor cursor = cursor_of(task);
    struct parts parts = parts_of(vocabulary, task, &cursor, shares);
    struct sections sections = {
        .repository = repository_context_of(vocabulary, &task->fill, shares.repository),
    };
    bool whole = encode_file(vocabulary, &parts, shares, &sections);

    assemble(vocabulary, &sections, &prompt->tokens);
    prompt->truncated = !whole || sections.repository.truncated;
    prompt->healed = parts.healed.len > 0 ? span_copy(parts.healed) : NULL;

    repository_context_release(&sections.repository);
    tokens_release(&sections.prefix);
    tokens_release(&sections.suffix);
    tokens_release(&sections.middle);
    cursor_release(&cursor);
}

void fill_prompt_build(const struct vocabulary *vocabulary, const struct task *task, size_t context,
                       struct prompt *prompt)
{
    build(vocabulary, task, shares_of(context, &task->fill), prompt);
}

void fill_glance_build(const struct vocabulary *vocabulary, const struct task *task,
                       size_t n_tokens, struct prompt *prompt)
{
    struct shares shares = shares_of(n_tokens + MIN(n_tokens / 3, REPLY_TOKENS), &task->fill);
    shares.step = shares.file / 8; /* it has too little to give half away */
    build(vocabulary, task, shares, prompt);
}
