#include "finetune/samples.h"

#include "lib/corpus/holes.h"
#include "lib/corpus/similar.h"
#include "lib/prompt/edit.h"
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

/* One file in so many is set aside for checks, up to a number. */
#define FILES_A_CHECK_FILE 16
#define MAX_CHECK_FILES 64
#define MIN_FILES_TO_CHECK 8
/* Of a completion's row, the share that is new text: the rest is markers, and suffixes of branches.
 */
#define TEXT_SHARE 0.7
#define GOLDEN_STEP UINT64_C(0x9e3779b97f4a7c15)

static bool may_train_on(const struct corpus_file *file)
{
    return file->verdict == CORPUS_ACCEPTED && !file->held_out;
}

static uint64_t lot_of(const struct corpus *corpus, const struct corpus_file *file)
{
    return corpus_hash(corpus_text(corpus, file), (size_t)file->text_bytes);
}

static int compare_lots(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* The files whose lots are below this are for checks. */
static uint64_t first_training_lot(const struct corpus *corpus)
{
    uint64_t *lots = xcalloc(corpus->n_files + 1, sizeof *lots);
    size_t count = 0;
    for (size_t i = 0; i < corpus->n_files; i++)
        if (may_train_on(&corpus->files[i]))
            lots[count++] = lot_of(corpus, &corpus->files[i]);
    qsort(lots, count, sizeof *lots, compare_lots);
    size_t n_aside = CLAMP(count / FILES_A_CHECK_FILE, 1, MAX_CHECK_FILES);
    uint64_t first = count < MIN_FILES_TO_CHECK ? 0 : lots[n_aside];
    free(lots);
    return first;
}

struct samples samples_new(const struct corpus *corpus, const struct vocabulary *vocabulary,
                           const struct run_settings *settings, bool for_checks)
{
    struct samples samples = {corpus,     vocabulary, settings,
                              for_checks, NO_TOKEN,   xcalloc(corpus->n_files + 1, sizeof(double))};
    const struct fim_family *family = vocabulary_family(vocabulary);
    for (int i = 0; family && family->ends[i] && samples.end_token == NO_TOKEN; i++)
        samples.end_token = vocabulary_find(vocabulary, family->ends[i]);
    uint64_t first_lot = first_training_lot(corpus);
    double total = 0, bytes = 0;
    for (size_t i = 0; i < corpus->n_files; i++) {
        const struct corpus_file *file = &corpus->files[i];
        if (may_train_on(file) && (lot_of(corpus, file) < first_lot) == for_checks) {
            /* Less than in proportion, so that a few huge files do not crowd out the rest. */
            total += pow((double)file->text_bytes, 0.75);
            bytes += (double)file->text_bytes;
            samples.n_files++;
        }
        samples.odds[i] = total;
    }
    samples.reading_tokens = 1 + (int64_t)(bytes / BYTES_PER_TOKEN / TEXT_SHARE);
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
    uint64_t place; /* among all the files' text, as a share of 2^64 */
    const struct corpus_file *file;
    struct span text;
    size_t top, bottom; /* every prefix starts at `top`, and every hole before `bottom` */
    double shrink;      /* below 1 after trunks that came out too long */
    bool names_file;
    struct row *row;
    size_t trunk_len;
};

static double as_share(uint64_t bits)
{
    return (double)(bits >> 11) / (double)(UINT64_C(1) << 53);
}

static double uniform(struct draft *draft)
{
    return as_share(corpus_dice(&draft->dice));
}

/* Sets the file at the draft's place, and returns how far through it that is. */
static double find_file(struct draft *draft)
{
    const struct samples *samples = draft->samples;
    size_t low = 0, high = samples->corpus->n_files - 1;
    double mark = as_share(draft->place) * samples->odds[high];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (samples->odds[middle] > mark)
            high = middle;
        else
            low = middle + 1;
    }
    draft->file = &samples->corpus->files[low];
    draft->text = (struct span){corpus_text(samples->corpus, draft->file), draft->file->text_bytes};
    double start = low > 0 ? samples->odds[low - 1] : 0;
    return (mark - start) / (samples->odds[low] - start);
}

static size_t row_bytes(const struct draft *draft, double share)
{
    return (size_t)(share * draft->shrink * draft->samples->settings->row_tokens * BYTES_PER_TOKEN);
}

static void draw_stretch(struct draft *draft)
{
    double through = find_file(draft);
    bool fills = vocabulary_family(draft->samples->vocabulary);
    size_t len = row_bytes(draft, fills ? 0.4 + 0.3 * uniform(draft) : 0.9);
    len = MIN(len, draft->text.len);
    size_t top = (size_t)(through * (double)(draft->text.len - len));
    draft->top = top - span_last_line(span_head(draft->text, top)).len;
    draft->bottom = draft->top + len;
    draft->names_file = uniform(draft) < 0.75;
}

/* An editor's prompt is anchored at the start of the line, so a whole line teaches every cursor in
 * it. The rest of a line is for the prompts that are not. */
static enum hole_kind draw_kind(struct draft *draft)
{
    double mark = draft->samples->for_checks ? 0 : uniform(draft);
    return mark < 0.6 ? HOLE_LINE : mark < 0.7 ? HOLE_REST_OF_LINE : HOLE_BLOCK;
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

static struct example example_of(const struct samples *samples, struct prompt prompt,
                                 struct span answer)
{
    struct example example = {prompt.tokens, prompt.tokens.count};
    char *text =
        xasprintf("%s%.*s", prompt.healed ? prompt.healed : "", (int)answer.len, answer.text);
    vocabulary_encode_plain(samples->vocabulary, text, strlen(text), &example.tokens);
    if (samples->end_token != NO_TOKEN)
        tokens_add(&example.tokens, samples->end_token);
    free(text);
    free(prompt.healed);
    return example;
}

static struct example fill_example(struct draft *draft, struct hole hole, bool is_anchored)
{
    const struct samples *samples = draft->samples;
    struct task task = task_new(TASK_FILL);
    task.exact = !is_anchored && uniform(draft) < 0.5;
    task.fill.prefix = span_copy(span_from(span_head(draft->text, hole.start), draft->top));
    if (is_anchored)
        fill_anchor_at_line(&task.fill);
    task.fill.suffix = span_copy(draw_suffix(draft, hole.end));
    task.fill.path = draft->names_file ? xstrdup(draft->file->path) : NULL;
    struct prompt prompt = {0};
    /* With room to spare, the builder cuts nothing that could fit the row. */
    fill_prompt_build(samples->vocabulary, &task, 8UL * samples->settings->row_tokens, &prompt);
    task_release(&task);
    return example_of(samples, prompt, span_from(span_head(draft->text, hole.end), hole.start));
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
    if (start + example->tokens.count - 1 - n_shared > (size_t)draft->samples->settings->row_tokens)
        return false;
    bool teaches_text = start == 0 && !draft->samples->for_checks &&
                        draft->samples->settings->task == ADAPTER_COMPLETES;
    for (size_t i = n_shared; i + 1 < example->tokens.count; i++) {
        bool at_marker = vocabulary_is_reserved(draft->samples->vocabulary, ids[i + 1]);
        n_since_marker = at_marker ? 0 : n_since_marker + 1;
        float weight = teaches_text && n_since_marker > BLIND_TOKENS ? TEXT_WEIGHT : 0;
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
    enum hole_kind kind = draw_kind(draft);
    if (!corpus_draw_hole(draft->text.text, draft->text.len, from, draft->bottom, kind,
                          &draft->dice, &hole))
        return false;
    struct example example = fill_example(draft, hole, kind != HOLE_REST_OF_LINE);
    bool added = add_example(draft, &example);
    tokens_release(&example.tokens);
    if (added && draft->trunk_len == 0) {
        draft->trunk_len = draft->row->count;
        draft->bottom = hole.start;
    }
    return added;
}

/* Each of the corpus's texts is a prompt and its answer. */
static void add_edit(struct draft *draft)
{
    const struct samples *samples = draft->samples;
    find_file(draft);
    size_t prompt_len = edit_prompt_len(draft->text.text);
    struct task task = task_new(TASK_RAW);
    struct prompt prompt;
    struct err too_long;
    char *text = span_copy(span_head(draft->text, prompt_len));
    task_add_text(&task, text);
    if (prompt_build(samples->vocabulary, &task, RUN_MAX_ROW_TOKENS, &prompt, &too_long) == 0) {
        struct example example = example_of(samples, prompt, span_from(draft->text, prompt_len));
        add_example(draft, &example);
        tokens_release(&example.tokens);
    }
    free(text);
    task_release(&task);
}

int samples_draw(const struct samples *samples, uint64_t index, struct row *row, struct err *err)
{
    uint64_t seed = (uint64_t)samples->settings->seed, start = corpus_dice(&seed);
    struct draft draft = {samples, .place = start + index * GOLDEN_STEP, .row = row};
    draft.dice = start ^ corpus_dice(&index);
    bool edits = samples->settings->task == ADAPTER_EDITS;
    row->count = 0;
    for (int tries = 0; tries < MAX_TRIES && row->count == 0; tries++) {
        draft.place = tries > 1 ? corpus_dice(&draft.dice) : draft.place;
        draft.shrink = MAX(pow(0.85, tries), 0.1);
        if (edits) {
            add_edit(&draft);
        } else {
            draw_stretch(&draft);
            add_hole(&draft, draft.shrink > 0.3 ? 0.8 : 0);
        }
    }
    if (row->count == 0)
        return fail_invalid(err,
                            "no line of the training files fits a row of %d tokens" REMEDY
                            "add sources "
                            "with lines of ordinary length, or use longer rows",
                            samples->settings->row_tokens);
    for (int i = 0; !edits && vocabulary_family(samples->vocabulary) && i < MAX_BRANCH_TRIES; i++)
        add_hole(&draft, 0.25);
    return 0;
}
