#include "finetune/samples.h"

#include "lib/corpus/holes.h"
#include "lib/prompt/fill.h"

#include <math.h>

#define BYTES_PER_TOKEN 3.5 /* of code, roughly */
#define MAX_TRIES 200
#define MAX_BRANCH_TRIES 12
/* The first tokens of a stretch have too little before them to be worth predicting. */
#define BLIND_TOKENS 16
/* The file's own text teaches its names and habits. A middle is what will be asked for. */
#define TEXT_WEIGHT 1
#define ANSWER_WEIGHT 2

struct samples samples_new(const struct corpus *corpus, const struct vocabulary *vocabulary,
                           int row_tokens)
{
    struct samples samples = {corpus, vocabulary, row_tokens, NO_TOKEN,
                              xcalloc(corpus->n_files + 1, sizeof(double))};
    const struct fim_family *family = vocabulary_family(vocabulary);
    for (int i = 0; family && family->ends[i] && samples.end_token == NO_TOKEN; i++)
        samples.end_token = vocabulary_find(vocabulary, family->ends[i]);
    double total = 0;
    for (size_t i = 0; i < corpus->n_files; i++) {
        const struct corpus_file *file = &corpus->files[i];
        /* Less than in proportion, so that a few huge files do not crowd out the rest. */
        if (file->verdict == CORPUS_ACCEPTED && !file->held_out)
            total += pow((double)file->text_bytes, 0.75);
        samples.odds[i] = total;
    }
    return samples;
}

void samples_release(struct samples *samples)
{
    free(samples->odds);
    *samples = (struct samples){0};
}

/* A row in the making, from one stretch of one file. */
struct draft {
    const struct samples *samples;
    uint64_t dice;
    const struct corpus_file *file;
    struct span text;
    size_t top, bottom; /* every prefix starts at `top`, and every hole before `bottom` */
    double shrink;      /* below 1 after trunks that came out too long */
    bool names_file;
    struct row *row;
    size_t trunk_len;
};

static double uniform(struct draft *draft)
{
    return (double)(corpus_dice(&draft->dice) >> 11) / (double)(UINT64_C(1) << 53);
}

static const struct corpus_file *draw_file(struct draft *draft)
{
    const struct samples *samples = draft->samples;
    size_t low = 0, high = samples->corpus->n_files - 1;
    double mark = uniform(draft) * samples->odds[high];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (samples->odds[middle] > mark)
            high = middle;
        else
            low = middle + 1;
    }
    return &samples->corpus->files[low];
}

static size_t row_bytes(const struct draft *draft, double share)
{
    return (size_t)(share * draft->shrink * draft->samples->row_tokens * BYTES_PER_TOKEN);
}

static void draw_stretch(struct draft *draft)
{
    draft->file = draw_file(draft);
    draft->text =
        (struct span){corpus_text(draft->samples->corpus, draft->file), draft->file->text_bytes};
    bool fills = vocabulary_family(draft->samples->vocabulary);
    size_t len = row_bytes(draft, fills ? 0.4 + 0.3 * uniform(draft) : 0.9);
    len = MIN(len, draft->text.len);
    size_t top = (size_t)(uniform(draft) * (double)(draft->text.len - len));
    draft->top = top - span_last_line(span_head(draft->text, top)).len;
    draft->bottom = draft->top + len;
    draft->names_file = uniform(draft) < 0.5;
}

static enum hole_kind draw_kind(struct draft *draft)
{
    double mark = uniform(draft);
    return mark < 0.35 ? HOLE_LINE : mark < 0.8 ? HOLE_REST_OF_LINE : HOLE_BLOCK;
}

/* Mostly short, which leaves room for more holes, and sometimes as long as a server's. */
static struct span draw_suffix(struct draft *draft, size_t start)
{
    struct span rest = span_from(draft->text, start);
    size_t len = MIN(row_bytes(draft, 0.04 + 0.3 * pow(uniform(draft), 3)), rest.len);
    size_t last_line = span_last_line(span_head(rest, len)).len;
    bool has_whole_line = len < rest.len && len - last_line > 1;
    return span_head(rest, has_whole_line ? len - last_line : span_char_start(rest, len));
}

/* A prompt and its answer. */
struct example {
    struct tokens tokens;
    size_t n_prompt;
};

static struct example example_of(struct draft *draft, struct hole hole)
{
    const struct samples *samples = draft->samples;
    struct task task = task_new(TASK_FILL);
    task.exact = uniform(draft) < 0.25;
    task.fill.prefix = span_copy(span_from(span_head(draft->text, hole.start), draft->top));
    task.fill.suffix = span_copy(draw_suffix(draft, hole.end));
    task.fill.path = draft->names_file ? xstrdup(draft->file->path) : NULL;
    struct prompt prompt = {0};
    /* With room to spare, the builder cuts nothing that could fit the row. */
    fill_prompt_build(samples->vocabulary, &task, 8UL * samples->row_tokens, &prompt);
    struct example example = {prompt.tokens, prompt.tokens.count};

    struct buf answer = {0};
    buf_add_str(&answer, prompt.healed ? prompt.healed : "");
    buf_add(&answer, draft->text.text + hole.start, hole.end - hole.start);
    vocabulary_encode_plain(samples->vocabulary, buf_str(&answer), answer.len, &example.tokens);
    if (samples->end_token != NO_TOKEN)
        tokens_add(&example.tokens, samples->end_token);
    buf_release(&answer);
    free(prompt.healed);
    task_release(&task);
    return example;
}

/* How many leading tokens the trunk has already. The one that predicts the answer is never one. */
static size_t shared_len(const struct draft *draft, const struct example *example)
{
    size_t len = 0, most = MIN(draft->trunk_len, example->n_prompt - 1);
    while (len < most && draft->row->tokens[len].id == example->tokens.ids[len])
        len++;
    return len;
}

/* Appends the example if it fits, as the trunk or else as a branch. */
static bool add_example(struct draft *draft, const struct example *example)
{
    struct row *row = draft->row;
    const int32_t *ids = example->tokens.ids;
    if (example->n_prompt == 0 || example->tokens.count == example->n_prompt)
        return false;
    size_t n_shared = shared_len(draft, example), start = row->count, n_since_marker = 0;
    if (start + example->tokens.count - 1 - n_shared > (size_t)draft->samples->row_tokens)
        return false;
    for (size_t i = n_shared; i + 1 < example->tokens.count; i++) {
        bool at_marker = vocabulary_is_reserved(draft->samples->vocabulary, ids[i + 1]);
        n_since_marker = at_marker ? 0 : n_since_marker + 1;
        float weight = start == 0 && n_since_marker > BLIND_TOKENS ? TEXT_WEIGHT : 0;
        *ARRAY_PUSH(row->tokens, row->count) = (struct row_token){
            .id = ids[i],
            .position = (int32_t)i,
            .n_shared = (int32_t)n_shared,
            .branch_start = (int32_t)start,
            .target = ids[i + 1],
            .weight = i + 1 >= example->n_prompt ? ANSWER_WEIGHT : weight,
        };
    }
    return true;
}

/* Cuts a hole somewhere after the first `skipped` share of the stretch. */
static bool add_hole(struct draft *draft, double skipped)
{
    size_t from = draft->top + (size_t)(skipped * (double)(draft->bottom - draft->top));
    struct hole hole;
    if (!corpus_draw_hole(draft->text.text, draft->text.len, from, draft->bottom, draw_kind(draft),
                          &draft->dice, &hole))
        return false;
    struct example example = example_of(draft, hole);
    bool added = add_example(draft, &example);
    tokens_release(&example.tokens);
    if (added && draft->trunk_len == 0) {
        draft->trunk_len = draft->row->count;
        draft->bottom = hole.start;
    }
    return added;
}

int samples_draw(const struct samples *samples, uint64_t seed, uint64_t index, struct row *row,
                 struct err *err)
{
    struct draft draft = {samples, .dice = corpus_dice(&seed) ^ corpus_dice(&index), .row = row};
    row->count = 0;
    for (int tries = 0; tries < MAX_TRIES && row->count == 0; tries++) {
        draft.shrink = MAX(pow(0.85, tries), 0.1);
        draw_stretch(&draft);
        add_hole(&draft, draft.shrink > 0.3 ? 0.8 : 0);
    }
    if (row->count == 0)
        return fail_invalid(err,
                            "no line of the training files fits a row of %d tokens" REMEDY
                            "add sources "
                            "with lines of ordinary length, or use longer rows",
                            samples->row_tokens);
    for (int i = 0; vocabulary_family(samples->vocabulary) && i < MAX_BRANCH_TRIES; i++)
        add_hole(&draft, 0.25);
    return 0;
}
