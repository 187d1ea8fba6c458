#include "sources/edit_examples.h"

#include "lib/corpus/holes.h"
#include "lib/corpus/similar.h"
#include "lib/index/words.h"
#include "lib/prompt/edit.h"

#define MAX_EXAMPLES 24 /* of one commit, so that a sweeping rename does not crowd out the rest */
#define SMALL_LINES 3   /* on each side of a change that is predicted, or remembered */
#define SMALL_BYTES 400
#define REMEMBERED 2
#define MIN_TYPED_BYTES 6

/* Offsets in a hunk's two sides. */
struct change {
    size_t old_start, old_end, new_start, new_end;
};

struct hunk {
    struct buf old, new;
    struct change *changes;
    size_t count;
    int first_line;
};

struct commit {
    const struct edit_miner *miner;
    uint64_t dice;
    int n_examples;
    char *path;
    struct snippet edits[REMEMBERED + 1]; /* the last is for a line that is being typed */
    size_t n_edits;
};

static size_t roll(struct commit *commit, size_t n_sides)
{
    return corpus_dice(&commit->dice) % n_sides;
}

static struct span between(struct span text, size_t start, size_t end)
{
    return span_from(span_head(text, end), start);
}

static struct span old_of(const struct hunk *hunk, const struct change *change)
{
    return between(span_of_buf(&hunk->old), change->old_start, change->old_end);
}

static struct span new_of(const struct hunk *hunk, const struct change *change)
{
    return between(span_of_buf(&hunk->new), change->new_start, change->new_end);
}

static size_t count_lines(struct span text)
{
    size_t count = 0;
    for (; text.len > 0; count++)
        span_next_line(&text);
    return count;
}

/* So many lines down or up from the start of a line. */
static size_t lines_down(struct span text, size_t at, size_t count)
{
    struct span rest = span_from(text, at);
    while (count-- > 0)
        span_next_line(&rest);
    return text.len - rest.len;
}

static size_t lines_up(struct span text, size_t at, size_t count)
{
    while (count-- > 0 && at > 0)
        at -= 1 + span_last_line(span_head(text, at - 1)).len;
    return at;
}

/* Lines that replace as many others are a change each, as a person would make them. */
static void end_change(struct hunk *hunk, struct change whole)
{
    size_t n_lines = count_lines(old_of(hunk, &whole));
    if (n_lines != count_lines(new_of(hunk, &whole))) {
        *ARRAY_PUSH(hunk->changes, hunk->count) = whole;
        return;
    }
    for (struct change line = whole; n_lines-- > 0;) {
        line.old_end = lines_down(span_of_buf(&hunk->old), line.old_start, 1);
        line.new_end = lines_down(span_of_buf(&hunk->new), line.new_start, 1);
        *ARRAY_PUSH(hunk->changes, hunk->count) = line;
        line = (struct change){line.old_end, .new_start = line.new_end};
    }
}

/* Takes the hunk off *rest, which starts with its @@ line. */
static struct hunk read_hunk(struct span *rest)
{
    struct hunk hunk = {.first_line = (int)strtol(rest->text + strlen("@@ -"), NULL, 10)};
    struct change open = {0};
    span_next_line(rest);
    while (rest->len > 0 && !span_starts_with(*rest, span_of("@@ -"))) {
        struct span line = span_next_line(rest);
        char sign = line.len > 0 ? line.text[0] : ' ';
        line = span_from(line, line.len > 0);
        if (sign == ' ')
            end_change(&hunk,
                       (struct change){open.old_start, hunk.old.len, open.new_start, hunk.new.len});
        if (sign == ' ' || sign == '-')
            buf_printf(&hunk.old, "%.*s\n", (int)line.len, line.text);
        if (sign == ' ' || sign == '+')
            buf_printf(&hunk.new, "%.*s\n", (int)line.len, line.text);
        if (sign == ' ')
            open = (struct change){hunk.old.len, .new_start = hunk.new.len};
    }
    end_change(&hunk, (struct change){open.old_start, hunk.old.len, open.new_start, hunk.new.len});
    return hunk;
}

static bool is_small(struct span text)
{
    return text.len <= SMALL_BYTES && count_lines(text) <= SMALL_LINES;
}

static void add_signed(struct buf *out, char sign, struct span lines)
{
    while (lines.len > 0) {
        struct span line = span_next_line(&lines);
        buf_printf(out, "%c%.*s\n", sign, (int)line.len, line.text);
    }
}

static void push_edit(struct commit *commit, int line, struct span old, struct span new)
{
    struct buf text = {0};
    buf_printf(&text, "@@ -%d,%zu +%d,%zu @@\n", line, count_lines(old), line, count_lines(new));
    add_signed(&text, '-', old);
    add_signed(&text, '+', new);
    commit->edits[commit->n_edits++] = (struct snippet){xstrdup(commit->path), buf_detach(&text)};
}

static void drop_edit(struct commit *commit, size_t index)
{
    struct snippet *edit = &commit->edits[index];
    free(edit->path);
    free(edit->text);
    memmove(edit, edit + 1, (--commit->n_edits - index) * sizeof *edit);
}

/* Counts the words of `text` that `other` lacks, by whether the edits have them on that side.
 * Returns false if one is neither there nor in `also`. */
static bool explain_words(const struct commit *commit, struct span text, struct span other,
                          char sign, struct span also, int *n_explained)
{
    struct buf edits = {0};
    for (size_t i = 0; i < commit->n_edits; i++)
        edit_add_side(span_of(commit->edits[i].text), sign, &edits);
    bool is_explained = true;
    for (size_t at = 0, end; at < text.len && is_explained; at = end + 1) {
        for (end = at; end < text.len && words_is_name_byte(text.text[end]);)
            end++;
        struct span word = between(text, at, end);
        if (word.len == 0 || span_find(other, word) < other.len)
            continue;
        bool was_edited = span_find(span_of_buf(&edits), word) < edits.len;
        *n_explained += was_edited;
        is_explained = was_edited || span_find(also, word) < also.len;
    }
    buf_release(&edits);
    return is_explained;
}

/* A change that nothing in sight accounts for would only teach the model to make things up. */
static bool follows(const struct commit *commit, const struct hunk *hunk,
                    const struct change *change, struct span in_sight)
{
    struct span old = old_of(hunk, change), new = new_of(hunk, change);
    int n_explained = 0;
    return is_small(old) && is_small(new) &&
           explain_words(commit, new, old, '+', in_sight, &n_explained) &&
           explain_words(commit, old, new, '-', span_of(""), &n_explained) && n_explained > 0;
}

/* A file as the editor has it, the region in that, and what the region should become. */
struct moment {
    struct buf text, wanted;
    size_t start, end, cursor;
};

static void finish_moment(struct commit *commit, struct moment *moment, bool is_example)
{
    struct span text = span_of_buf(&moment->text);
    size_t top = lines_up(text, moment->start, roll(commit, 4));
    size_t bottom = lines_down(text, moment->end, roll(commit, 4));
    size_t n_forgotten = commit->n_edits > 1 ? roll(commit, commit->n_edits) : 0;
    struct edit_scene scene = {commit->path,
                               between(text, top, moment->start),
                               between(text, moment->start, moment->end),
                               between(text, moment->end, bottom),
                               moment->cursor - moment->start,
                               commit->edits + n_forgotten,
                               commit->n_edits - n_forgotten};
    struct buf example = {0};
    if (is_example && scene.cursor < scene.region.len) {
        edit_write(EDIT_TRAINED_FORMAT, &scene, &example);
        buf_printf(&example, "%s%s\n", buf_str(&moment->wanted), edit_closing(EDIT_TRAINED_FORMAT));
    }
    if (example.len > 0 && example.len <= commit->miner->max_example_bytes &&
        commit->n_examples++ < MAX_EXAMPLES)
        commit->miner->take(commit->miner->context, commit->path, example.data);
    buf_release(&example);
    buf_release(&moment->text);
    buf_release(&moment->wanted);
}

static void add_span(struct buf *out, struct span text)
{
    buf_add(out, text.text, text.len);
}

/* The hunk with the changes before `pending` made, and a region around [start, end) of that. */
static struct moment moment_at(struct commit *commit, const struct hunk *hunk,
                               struct change pending, size_t start, size_t end)
{
    struct moment moment = {0};
    add_span(&moment.text, span_head(span_of_buf(&hunk->new), pending.new_start));
    add_span(&moment.text, span_from(span_of_buf(&hunk->old), pending.old_start));
    size_t reach = (size_t)commit->miner->reach;
    moment.start = lines_up(span_of_buf(&moment.text), start, 1 + roll(commit, reach));
    moment.end = lines_down(span_of_buf(&moment.text), end, 1 + roll(commit, reach));
    return moment;
}

/* The end of the line before `line_start`, or half of the time some place on a line near it. */
static size_t draw_cursor(struct commit *commit, const struct moment *moment, size_t line_start)
{
    struct span text = span_of_buf(&moment->text);
    if (line_start > moment->start && roll(commit, 2))
        return line_start - 1;
    size_t at = lines_down(text, lines_up(text, line_start, 1), roll(commit, 3));
    at = CLAMP(at, moment->start, lines_up(text, moment->end, 1));
    struct span line = span_first_line(span_from(text, at));
    return at + (roll(commit, 2) ? line.len : span_indent(line));
}

static void add_following(struct commit *commit, const struct hunk *hunk,
                          const struct change *change)
{
    size_t start = change->new_start;
    struct moment moment =
        moment_at(commit, hunk, *change, start, start + old_of(hunk, change).len);
    struct span text = span_of_buf(&moment.text), old = span_of_buf(&hunk->old);
    struct span region = between(text, moment.start, moment.end);
    size_t old_at = change->old_start, old_end = old_at + (moment.end - start);
    bool all_follow = true;
    add_span(&moment.wanted, between(text, moment.start, start));
    for (const struct change *next = change; all_follow && next < hunk->changes + hunk->count &&
                                             (next == change || next->old_start < old_end);
         next++) {
        all_follow = next->old_end <= old_end && follows(commit, hunk, next, region);
        add_span(&moment.wanted, between(old, old_at, next->old_start));
        add_span(&moment.wanted, new_of(hunk, next));
        old_at = next->old_end;
    }
    add_span(&moment.wanted, between(old, MIN(old_at, old_end), old_end));
    bool sees_last = change > hunk->changes && change[-1].new_end > moment.start;
    moment.cursor = draw_cursor(commit, &moment, sees_last ? change[-1].new_end : start);
    finish_moment(commit, &moment, all_follow);
}

/* As moment_at() once the change is made. False if another is due in the region. */
static bool moment_after(struct commit *commit, const struct hunk *hunk,
                         const struct change *change, size_t start, size_t end,
                         struct moment *moment)
{
    *moment = moment_at(commit, hunk,
                        (struct change){change->old_end, .new_start = change->new_end}, start, end);
    add_span(&moment->wanted, between(span_of_buf(&moment->text), moment->start, moment->end));
    return change + 1 == hunk->changes + hunk->count || change[1].new_start > moment->end;
}

static void add_complete(struct commit *commit, const struct hunk *hunk,
                         const struct change *change)
{
    struct moment moment;
    bool is_alone = moment_after(commit, hunk, change, change->new_start, change->new_end, &moment);
    moment.cursor = draw_cursor(commit, &moment, change->new_end);
    finish_moment(commit, &moment, is_alone);
}

/* Of a line that replaces one, what is still to be typed lies within what differs. */
static void add_half_typed(struct commit *commit, const struct hunk *hunk,
                           const struct change *change, int line_number)
{
    struct span new = span_of_buf(&hunk->new), old = old_of(hunk, change);
    bool replaces = count_lines(old) == 1 && count_lines(new_of(hunk, change)) == 1;
    size_t from = change->new_start, to = change->new_end;
    from += replaces ? span_common_len(old, span_from(new, from)) : 0;
    to -= replaces ? span_common_end_len(old, between(new, from, to)) : 0;
    struct hole hole = {span_char_start(new, from + (to - from) / 3), span_char_start(new, to)};
    if (to - from < MIN_TYPED_BYTES ||
        (!replaces &&
         !corpus_draw_hole(new.text, new.len, from, to, HOLE_REST_OF_LINE, &commit->dice, &hole)))
        return;
    size_t start = hole.start - span_last_line(span_head(new, hole.start)).len;
    struct moment moment;
    bool is_alone = moment_after(commit, hunk, change, start, lines_down(new, start, 1), &moment);
    memmove(moment.text.data + hole.start, moment.text.data + hole.end, moment.text.len - hole.end);
    buf_truncate(&moment.text, moment.text.len - (hole.end - hole.start));
    moment.end -= hole.end - hole.start;
    moment.cursor = hole.start;
    push_edit(commit, line_number, replaces ? old : span_of(""),
              span_first_line(span_from(span_of_buf(&moment.text), start)));
    size_t word = hole.start;
    while (word > start && words_is_name_byte(new.text[word - 1]))
        word--;
    bool is_in_sight =
        explain_words(commit, between(new, word, hole.end), span_of(""), '+',
                      between(span_of_buf(&moment.text), moment.start, moment.end), &(int){0});
    finish_moment(commit, &moment, is_alone && is_in_sight);
    drop_edit(commit, commit->n_edits - 1);
}

static void replay_hunk(struct commit *commit, const struct hunk *hunk)
{
    int line = hunk->first_line;
    size_t counted = 0;
    for (size_t i = 0; i < hunk->count && commit->n_examples < MAX_EXAMPLES; i++) {
        const struct change *change = &hunk->changes[i];
        struct span old = old_of(hunk, change), new = new_of(hunk, change);
        line += (int)count_lines(between(span_of_buf(&hunk->new), counted, change->new_start));
        counted = change->new_start;
        add_following(commit, hunk, change);
        add_half_typed(commit, hunk, change, line);
        if (!is_small(old) || !is_small(new))
            continue;
        push_edit(commit, line, old, new);
        if (commit->n_edits > REMEMBERED)
            drop_edit(commit, 0);
        if (roll(commit, 3))
            add_complete(commit, hunk, change);
    }
}

static void replay_file(struct commit *commit, struct span diff)
{
    struct span rest = span_from(diff, span_find(diff, span_of("\n+++ b/")));
    if (rest.len == 0)
        return;
    rest = span_from(rest, strlen("\n+++ b/"));
    /* Git puts a tab after a name with a space. */
    commit->path = span_copy(span_trim_end(span_next_line(&rest)));
    struct buf text = {0};
    text_add_lf(&text, rest);
    rest = span_of_buf(&text);
    bool may_use = edit_can_quote(diff) &&
                   commit->miner->accepts(commit->miner->context, commit->path, buf_str(&text));
    while (may_use && span_starts_with(rest, span_of("@@ -"))) {
        struct hunk hunk = read_hunk(&rest);
        replay_hunk(commit, &hunk);
        buf_release(&hunk.old);
        buf_release(&hunk.new);
        free(hunk.changes);
    }
    buf_release(&text);
    free(commit->path);
}

void edit_examples_of(const char *diff, const struct edit_miner *miner)
{
    struct span rest = span_of(diff);
    struct commit commit = {miner, .dice = corpus_hash(rest.text, rest.len)};
    while (rest.len > 0 && commit.n_examples < MAX_EXAMPLES) {
        size_t len = MIN(span_find(rest, span_of("\ndiff --git ")) + 1, rest.len);
        replay_file(&commit, span_head(rest, len));
        rest = span_from(rest, len);
    }
    while (commit.n_edits > 0)
        drop_edit(&commit, 0);
}
