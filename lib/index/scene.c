#include "lib/index/scene.h"

#include <math.h>

#define MAX_TERMS 48
#define PASSAGES_A_TERM 128

#define LINES_ABOVE 6
#define LINES_BELOW 3
#define MAX_LINE_WORDS 16
#define FADE 0.6
#define BELOW_WEIGHT 0.9
#define OFF_BY_ONE_SHARE 0.5
#define TYPED_WEIGHT 2
#define LIKENESS_WEIGHT 0.5
#define FAMILIAR_WEIGHT 0.5
#define UNSHARED_WEIGHT 1.5 /* of a word, beside the rarities of shared ones */
#define USUAL_RARITY 2.0
#define HALF_TELLING 3.0 /* the sum of rarities at which a line's likeness counts half */
#define INEXACT_SHARE 0.85
#define SAME_START_WORTH 0.4
#define SAME_TAIL_WORTH 0.3
#define MAX_PARALLELS 64
#define FAMILIAR_BITS 8192

struct scene *scene_new(struct index *index, const struct index_cursor *cursor)
{
    struct scene *scene = xcalloc(1, sizeof *scene);
    scene->index = index;
    scene->path = cursor->path;
    scene->window = window_read(cursor);
    scene->without = tables_file_named(index, cursor->without_file);
    scene->place = place_by_path(index, &scene->window, cursor->path, scene->without);
    scene->gathering = (struct gathering){.max_terms = MAX_TERMS,
                                          .passages_a_term = PASSAGES_A_TERM,
                                          .near = scene->place.near,
                                          .without = scene->without};
    window_add_terms(&scene->window, &scene->gathering);
    scene->n_candidates =
        gathering_run(index, &scene->gathering, scene->candidates, SCENE_PASSAGES);
    place_by_text(index, &scene->window, scene->candidates, scene->n_candidates, &scene->place);
    return scene;
}

void scene_free(struct scene *scene)
{
    for (size_t i = 0; i < scene->n_passages; i++) {
        code_release(&scene->passages[i].code);
        stored_passage_release(&scene->passages[i].stored);
    }
    free(scene->parallels);
    free(scene->gathering.terms);
    window_release(&scene->window);
    free(scene);
}

bool scene_allows(const struct scene *scene, const struct indexed_file *file, int line)
{
    return file != scene->without && !place_covers(&scene->place, file, line);
}

/* A line of the window, ready to be compared with many. */
struct probe {
    const struct code_line *line; /* or NULL */
    uint32_t hashes[MAX_LINE_WORDS];
    double rarities[MAX_LINE_WORDS], total;
    size_t n_words;
};

struct probes {
    struct probe above[LINES_ABOVE], below[LINES_BELOW], typed;
    bool is_familiar[FAMILIAR_BITS]; /* by hash, the names in the window */
};

static struct probe probe_of(const struct scene *scene, const struct code *code,
                             const struct code_line *line)
{
    struct probe probe = {line, .n_words = line ? MIN(line->n_words, MAX_LINE_WORDS) : 0};
    for (size_t i = 0; i < probe.n_words; i++) {
        const struct word *word = &code->words[line->first_word + i];
        const struct sought_term *term =
            gathering_find(&scene->gathering, term_of_name(word->text));
        probe.hashes[i] = word->hash;
        probe.rarities[i] = term ? term->rarity : USUAL_RARITY;
        probe.total += probe.rarities[i];
    }
    return probe;
}

static void make_probes(const struct scene *scene, struct probes *probes)
{
    const struct window *window = &scene->window;
    for (size_t n = 0; n < LINES_ABOVE; n++)
        probes->above[n] = probe_of(scene, &window->above, window_above(window, n));
    for (size_t n = 0; n < LINES_BELOW; n++)
        probes->below[n] = probe_of(scene, &window->below, window_below(window, n));
    probes->typed = probe_of(scene, &window->typed, window->typed.lines);
    const struct code *codes[] = {&window->above, &window->below, &window->typed};
    for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
        for (size_t j = 0; j < codes[i]->n_words; j++)
            probes->is_familiar[codes[i]->words[j].hash % FAMILIAR_BITS] = true;
    }
}

static double shared_rarity(const struct probe *probe, const struct code *code,
                            const struct code_line *line, size_t *n_shared)
{
    double shared = 0;
    for (size_t i = 0; i < probe->n_words; i++) {
        LINE_EACH_WORD (word, code, line) {
            if (word->hash != probe->hashes[i])
                continue;
            shared += probe->rarities[i];
            ++*n_shared;
            break;
        }
    }
    return shared;
}

/* From 0 to 1. A line with few or common names says little, even where it is the same. */
static double likeness_at(const struct probe *probe, const struct code *code, ptrdiff_t at)
{
    if (!probe->line || at < 0 || (size_t)at >= code->n_lines)
        return 0;
    const struct code_line *line = &code->lines[at];
    double telling = (probe->total + 1) / (probe->total + 1 + HALF_TELLING);
    if (line->hash == probe->line->hash)
        return telling;
    size_t n_shared = 0;
    double shared = shared_rarity(probe, code, line, &n_shared);
    double unshared = UNSHARED_WEIGHT * (double)(line->n_words - MIN(n_shared, line->n_words));
    return shared > 0 ? INEXACT_SHARE * telling * shared / (probe->total + unshared) : 0;
}

/* `step` leads away from the cursor. */
static double side_score(const struct probe *probes, size_t count, const struct code *code,
                         ptrdiff_t at, ptrdiff_t step)
{
    double score = 0, weight = 1;
    for (size_t n = 0; n < count; n++, weight *= FADE) {
        at += step;
        double further = likeness_at(&probes[n], code, at + step);
        double nearer = n > 0 ? likeness_at(&probes[n], code, at - step) : 0;
        double in_step = likeness_at(&probes[n], code, at);
        score += weight * MAX(in_step, OFF_BY_ONE_SHARE * MAX(further, nearer));
    }
    return score;
}

/* How well the line goes on from what is typed: it has its names, and above all its last bytes. */
static double typed_score(const struct window *window, const struct probe *typed,
                          const struct code *code, const struct code_line *line)
{
    if (window->line.len == 0)
        return 0;
    struct span text = span_trim(line->text);
    size_t n_shared = 0,
           tail_len = window->begun.len + window->qualifier.len + window->wants_member;
    double score = shared_rarity(typed, code, line, &n_shared) / (typed->total + HALF_TELLING);
    if (span_starts_with(text, window->line))
        score += SAME_START_WORTH;
    struct span tail = span_from(window->line, window->line.len - tail_len);
    if (tail_len > 1 && span_find(text, tail) < text.len)
        score += SAME_TAIL_WORTH;
    return score;
}

/* A line that is made of the window's names is likelier to fit in it. */
static double familiarity(const struct probes *probes, const struct code *code,
                          const struct code_line *line)
{
    double count = 0;
    LINE_EACH_WORD (word, code, line)
        count += !word->is_prose && probes->is_familiar[word->hash % FAMILIAR_BITS];
    return count / (double)(line->n_words + 1);
}

static void add_parallels(struct scene *scene, const struct probes *probes,
                          const struct kindred_passage *passage)
{
    const struct code *code = &passage->code;
    for (size_t at = 0; at < code->n_lines; at++) {
        const struct code_line *line = &code->lines[at];
        if (!scene_allows(scene, passage->stored.file, line->number))
            continue;
        double score =
            side_score(probes->above, LINES_ABOVE, code, (ptrdiff_t)at, -1) +
            BELOW_WEIGHT * side_score(probes->below, LINES_BELOW, code, (ptrdiff_t)at, 1) +
            TYPED_WEIGHT * typed_score(&scene->window, &probes->typed, code, line) +
            FAMILIAR_WEIGHT * familiarity(probes, code, line) + LIKENESS_WEIGHT * passage->likeness;
        *ARRAY_PUSH(scene->parallels, scene->n_parallels) = (struct parallel){passage, at, score};
    }
}

static int compare_parallels(const void *a, const void *b)
{
    const struct parallel *x = a, *y = b;
    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    if (x->passage != y->passage)
        return x->passage < y->passage ? -1 : 1;
    return x->line < y->line ? -1 : 1;
}

void scene_find_parallels(struct scene *scene)
{
    struct probes *probes = xcalloc(1, sizeof *probes);
    make_probes(scene, probes);
    double best = 0;
    for (size_t i = 0; i < scene->n_candidates; i++) {
        struct kindred_passage *passage = &scene->passages[scene->n_passages];
        struct stored_passage *stored = &passage->stored;
        if (!tables_read_passage(scene->index, scene->candidates[i].id, stored))
            continue;
        if (!scene_allows(scene, stored->file, stored->first_line) &&
            !scene_allows(scene, stored->file, stored->last_line)) {
            stored_passage_release(stored);
            continue;
        }
        scene->n_passages++;
        best = MAX(best, scene->candidates[i].score);
        passage->likeness = scene->candidates[i].score / best;
        passage->code = code_read(span_of(stored->text), stored->first_line);
        add_parallels(scene, probes, passage);
    }
    if (scene->n_parallels > 0)
        qsort(scene->parallels, scene->n_parallels, sizeof *scene->parallels, compare_parallels);
    scene->n_parallels = MIN(scene->n_parallels, MAX_PARALLELS);
    free(probes);
}
