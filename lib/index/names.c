#include "lib/index/names.h"

#include <math.h>

#define N_SLOTS 8192
#define MAX_NAMES (N_SLOTS / 2)

/* What one use of a name is worth, by where it is. */
#define TYPED_WORTH 1.0
#define NEAR_WORTH 0.5
#define HALF_DISTANCE 10.0 /* in lines */
#define PARALLEL_WORTH 1.0
#define PARALLEL_SHARPNESS 2.5
#define KINDRED_WORTH 0.05
#define SAME_QUALIFIER_FACTOR 5
#define FOREIGN_QUALIFIER_FACTOR 0.4

static uint32_t *slot_of(const struct likely_names *names, uint32_t hash)
{
    size_t at = hash % N_SLOTS;
    while (names->slots[at] && names->items[names->slots[at] - 1].hash != hash)
        at = (at + 1) % N_SLOTS;
    return &names->slots[at];
}

const struct likely_name *likely_names_find(const struct likely_names *names, struct span text)
{
    uint32_t place = *slot_of(names, words_hash(text));
    return place ? &names->items[place - 1] : NULL;
}

/* NULL for a word that is no name, or when there is no more room. */
static struct likely_name *note_use(struct likely_names *names, const struct window *window,
                                    const struct word *word, double worth)
{
    uint32_t *slot = slot_of(names, word->hash);
    if (word->is_prose || (!*slot && names->count == MAX_NAMES))
        return NULL;
    if (!*slot) {
        *ARRAY_PUSH(names->items, names->count) =
            (struct likely_name){word->text, .hash = word->hash};
        *slot = (uint32_t)names->count;
    }
    if (!names->items)
        BUG("a slot points into no names");
    struct likely_name *name = &names->items[*slot - 1];
    if (word->is_member && window->wants_member && span_eq(word->qualifier, window->qualifier))
        worth *= SAME_QUALIFIER_FACTOR;
    *(word->is_member ? &name->as_member : &name->as_bare) += worth;
    if (word->is_member && worth > name->best_use) {
        name->best_use = worth;
        name->qualifier = word->qualifier;
    }
    return name;
}

static void note_window(struct likely_names *names, const struct window *window,
                        const struct code *code)
{
    for (size_t i = 0; i < code->n_lines; i++) {
        int distance = abs(code->lines[i].number);
        double worth = distance ? NEAR_WORTH / (1 + distance / HALF_DISTANCE) : TYPED_WORTH;
        bool imports = code_line_imports(&code->lines[i]);
        LINE_EACH_WORD (word, code, &code->lines[i]) {
            struct likely_name *name = note_use(names, window, word, worth);
            if (!name)
                continue;
            name->in_window += worth;
            *(imports ? &name->is_imported : &name->is_used) = true;
            name->is_local |= word->is_bound && !word->is_member;
        }
    }
}

/* A member of something that the window does not have is less likely to be wanted. */
static struct likely_name *note_elsewhere(struct likely_names *names, const struct window *window,
                                          const struct word *word, double worth)
{
    if (word->is_bound && !word->is_member)
        return NULL;
    const struct likely_name *owner =
        word->qualifier.len ? likely_names_find(names, word->qualifier) : NULL;
    bool is_foreign = owner && owner->in_window == 0;
    return note_use(names, window, word, is_foreign ? worth * FOREIGN_QUALIFIER_FACTOR : worth);
}

static void note_parallel(struct likely_names *names, const struct scene *scene,
                          const struct parallel *parallel)
{
    const struct code *code = &parallel->passage->code;
    double worth =
        PARALLEL_WORTH * exp(PARALLEL_SHARPNESS * (parallel->score - scene->parallels[0].score));
    LINE_EACH_WORD (word, code, &code->lines[parallel->line]) {
        struct likely_name *name = note_elsewhere(names, &scene->window, word, worth);
        if (name)
            name->in_parallels += worth;
    }
}

static void note_passage(struct likely_names *names, const struct scene *scene, size_t index)
{
    const struct kindred_passage *passage = &scene->passages[index];
    const struct code *code = &passage->code;
    double worth = KINDRED_WORTH * passage->likeness;
    for (size_t i = 0; i < code->n_lines; i++) {
        if (!scene_allows(scene, passage->stored.file, code->lines[i].number))
            continue;
        LINE_EACH_WORD (word, code, &code->lines[i]) {
            struct likely_name *name = note_elsewhere(names, &scene->window, word, worth);
            if (!name)
                continue;
            name->in_kindred += worth;
            name->n_passages += name->last_passage != index + 1;
            name->last_passage = index + 1;
        }
    }
}

struct likely_names likely_names_of(const struct scene *scene)
{
    struct likely_names names = {.slots = xcalloc(N_SLOTS, sizeof *names.slots)};
    const struct window *window = &scene->window;
    note_window(&names, window, &window->typed);
    note_window(&names, window, &window->above);
    note_window(&names, window, &window->below);
    for (size_t i = 0; i < scene->n_parallels; i++)
        note_parallel(&names, scene, &scene->parallels[i]);
    for (size_t i = 0; i < scene->n_passages; i++)
        note_passage(&names, scene, i);
    return names;
}

void likely_names_release(struct likely_names *names)
{
    free(names->items);
    free(names->slots);
    *names = (struct likely_names){0};
}
