#include "eval/edits.h"

#include "eval/figures.h"
#include "lib/index/words.h"
#include "lib/prompt/edit.h"

void edits_draw(struct contest *contest, size_t max_lines)
{
    const struct corpus *corpus = &contest->corpus;
    size_t n_held_out = (size_t)corpus_count(corpus).held_out_files, n_seen = 0;
    size_t count = MIN(n_held_out, max_lines);
    contest->files = xcalloc(count + 1, sizeof *contest->files);
    const char *commit = NULL;
    int n_commits = 0;
    for (const struct corpus_file *file = corpus->files; contest->n_files < count; file++) {
        if (!file->held_out || n_seen++ * count < contest->n_files * n_held_out)
            continue;
        const char *text = corpus_text(corpus, file);
        struct exam_file *own = &contest->files[contest->n_files];
        *own = (struct exam_file){file->path, text, (size_t)file->text_bytes};
        n_commits += !commit || !str_eq(commit, file->reason);
        commit = file->reason;
        *ARRAY_PUSH(contest->exam.questions, contest->exam.count) =
            (struct question){own, n_commits - 1, (int)contest->n_files++,
                              (struct hole){edit_prompt_len(text), own->len}, .is_edit = true};
    }
}

static bool is_inside_word(struct span text, size_t at)
{
    return at > 0 && at < text.len && words_is_name_byte(text.text[at - 1]) &&
           words_is_name_byte(text.text[at]);
}

/* Narrows the two sides of a change to the whole words that differ. */
static void narrow(struct span *old, struct span *new)
{
    size_t head = span_common_len(*old, *new);
    while (is_inside_word(*old, head) || is_inside_word(*new, head))
        head--;
    *old = span_from(*old, head);
    *new = span_from(*new, head);
    size_t tail = span_common_end_len(*old, *new);
    while (is_inside_word(*old, old->len - tail) || is_inside_word(*new, new->len - tail))
        tail--;
    old->len -= tail;
    new->len -= tail;
}

/* Makes the last replacement wherever the region has its old words, but for the place where it was
 * made. */
static void repeat_last(const char *example, struct span region, struct buf *out)
{
    struct buf old_lines = {0}, new_lines = {0};
    edit_add_side(edit_last_hunk(example), '-', &old_lines);
    edit_add_side(edit_last_hunk(example), '+', &new_lines);
    struct span old = span_of_buf(&old_lines), new = span_of_buf(&new_lines);
    size_t made = new.len ? span_find(region, new) : region.len, copied = 0;
    narrow(&old, &new);
    for (size_t at = 0; !span_is_blank(old) && at < region.len; at++) {
        bool is_made = at >= made && at < made + new_lines.len;
        if (at < copied || is_made || !span_starts_with(span_from(region, at), old) ||
            is_inside_word(region, at) || is_inside_word(region, at + old.len))
            continue;
        buf_printf(out, "%.*s%.*s", (int)(at - copied), region.text + copied, (int)new.len,
                   new.text);
        copied = at + old.len;
    }
    buf_add(out, region.text + copied, region.len - copied);
    buf_release(&old_lines);
    buf_release(&new_lines);
}

enum contender { TUNED, NO_EDIT, REPEAT, SERVING, N_CONTENDERS };

struct outcome {
    bool is_due, is_right[N_CONTENDERS], edits[N_CONTENDERS];
};

/* A reply that a client could not read shows nothing, and so is no edit. */
static struct outcome outcome_of(const struct contest *contest, size_t index)
{
    const struct question *question = &contest->exam.questions[index];
    const struct attempt *attempts = contest_attempts(contest, index);
    const char *example = question->file->text;
    const char *replies[N_CONTENDERS] = {
        [TUNED] = attempts[SIDE_TUNED].text, [SERVING] = attempts[SIDE_BASE].text};
    struct buf region = {0}, wanted = {0};
    edit_read_region(EDIT_TRAINED_FORMAT, (struct span){example, question->hole.start}, &region);
    edit_read_reply(EDIT_TRAINED_FORMAT, example + question->hole.start, &wanted);
    struct outcome outcome = {.is_due = !str_eq(buf_str(&region), buf_str(&wanted))};
    for (enum contender who = 0; who < N_CONTENDERS; who++) {
        struct buf answer = {0};
        if (who == REPEAT)
            repeat_last(example, span_of_buf(&region), &answer);
        bool has_answer =
            who == REPEAT || edit_read_reply(EDIT_TRAINED_FORMAT, replies[who], &answer);
        const char *text = buf_str(has_answer ? &answer : &region);
        outcome.is_right[who] = str_eq(text, buf_str(&wanted));
        outcome.edits[who] = !str_eq(text, buf_str(&region));
        buf_release(&answer);
    }
    buf_release(&region);
    buf_release(&wanted);
    return outcome;
}

static struct comparison compare(const struct contest *contest, const struct outcome *outcomes,
                                 enum contender rival)
{
    struct observation *all = xcalloc(contest->exam.count, sizeof *all);
    for (size_t i = 0; i < contest->exam.count; i++) {
        const struct question *question = &contest->exam.questions[i];
        all[i] = (struct observation){question->file_number, question->passage};
        all[i].values[SIDE_BASE][MEASURE_EXACT_MATCH] = outcomes[i].is_right[rival];
        all[i].values[SIDE_TUNED][MEASURE_EXACT_MATCH] = outcomes[i].is_right[TUNED];
    }
    struct comparison comparison = eval_compare(all, contest->exam.count);
    free(all);
    return comparison;
}

static struct json *figures_of(const struct contest *contest, const struct outcome *outcomes,
                               enum contender who)
{
    const char *names[N_CONTENDERS] = {contest->contestants[SIDE_TUNED].name, "no edit",
                                       "the last replacement again",
                                       contest->contestants[SIDE_BASE].name};
    double n_due = 0, n_right = 0, n_alarms = 0, count = (double)contest->exam.count;
    for (const struct outcome *each = outcomes; each < outcomes + contest->exam.count; each++) {
        n_due += each->is_due;
        n_right += each->is_due && each->is_right[who];
        n_alarms += !each->is_due && each->edits[who];
    }
    struct json *figures = json_new_object();
    json_set_str(figures, "model", names[who]);
    json_set_number(figures, "exact_match", (n_right + count - n_due - n_alarms) / count);
    json_set_number(figures, "edits_right", n_right / MAX(n_due, 1));
    json_set_number(figures, "false_alarms", n_alarms / MAX(count - n_due, 1));
    return figures;
}

struct json *edits_verdict(const struct contest *contest)
{
    struct outcome *outcomes = xcalloc(contest->exam.count, sizeof *outcomes);
    for (size_t i = 0; i < contest->exam.count; i++)
        outcomes[i] = outcome_of(contest, i);
    struct json *rivals = json_new_array(), *strongest = NULL;
    struct comparison comparison = {0};
    struct interval least = {1, 1, 1};
    enum contender end = contest->contestants[SIDE_BASE].adapter[0] ? N_CONTENDERS : SERVING;
    for (enum contender rival = NO_EDIT; rival < end; rival++) {
        comparison = compare(contest, outcomes, rival);
        struct interval lead = comparison.differences[MEASURE_EXACT_MATCH];
        struct json *figures = json_push(rivals, figures_of(contest, outcomes, rival));
        json_set(figures, "lead", interval_to_json(lead));
        strongest = !strongest || lead.mean < least.mean ? figures : strongest;
        least = (struct interval){MIN(least.mean, lead.mean), MIN(least.low, lead.low),
                                  MIN(least.high, lead.high)};
    }
    struct judgement judgement =
        least.low > 0
            ? (struct judgement){"better", "It is clearly right more often than each rival."}
        : least.high < 0
            ? (struct judgement){"worse", "A rival is clearly right more often."}
            : (struct judgement){"no change", "It is not clearly ahead of each rival."};
    struct json *verdict = verdict_new(contest, &comparison, judgement);
    json_set(verdict, "base", json_copy(strongest));
    json_set(verdict, "tuned", figures_of(contest, outcomes, TUNED));
    json_set(verdict, "rivals", rivals);
    json_set_array(verdict, "examples");
    free(outcomes);
    return verdict;
}
