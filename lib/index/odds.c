#include "lib/index/odds.h"

#include <math.h>

/* The log of a name's odds is a weighted sum of its signs. The weights are those of a conditional
 * logit, which bench/index/fit.js fits to the names that were really written. A name on the
 * cursor's line is seldom written again, but loses nothing for that: the arguments of a call need
 * its definition. */
static const double weights[N_SIGNS] = {0.66,  0.79, 0.68, 0.62, -1.14, -1.74,
                                        -5.02, 1.07, 2.55, 1.03, 0.69};

/* What makes one use of each kind count about alike. */
#define WINDOW_SCALE 4
#define PARALLELS_SCALE 10
#define KINDRED_SCALE 20
#define SHORT_BYTES 2
#define NEAR_LINES 2
#define MAX_PARTS 96

/* The parts of some lines' names, each with the name that it is from. */
struct parts {
    struct {
        uint32_t hash, of_name;
    } items[MAX_PARTS];
    size_t count;
};

struct surroundings {
    struct parts typed, above, below;
    bool follows_import;
};

static uint32_t hash_of_part(struct span part)
{
    return words_hash(span_of(term_of_name(part).text));
}

static void add_parts(struct parts *parts, const struct code *code, const struct code_line *line)
{
    if (!line)
        return;
    LINE_EACH_WORD (word, code, line) {
        struct span rest = word->text, part;
        while (parts->count < MAX_PARTS && (part = words_next_part(&rest)).len > 0) {
            parts->items[parts->count].hash = hash_of_part(part);
            parts->items[parts->count++].of_name = word->hash;
        }
    }
}

/* The share of the name's parts that other names have too. */
static double share_of_parts(const struct parts *parts, struct span name)
{
    uint32_t own = words_hash(name);
    int n_parts = 0, n_shared = 0;
    for (struct span part; (part = words_next_part(&name)).len > 0; n_parts++) {
        uint32_t hash = hash_of_part(part);
        size_t at = 0;
        while (at < parts->count &&
               (parts->items[at].hash != hash || parts->items[at].of_name == own))
            at++;
        n_shared += at < parts->count;
    }
    return (double)n_shared / MAX(n_parts, 1);
}

static void read_uses(const struct likely_name *name, bool follows_import, double *signs)
{
    signs[SIGN_WINDOW] = log1p(WINDOW_SCALE * name->in_window);
    signs[SIGN_PARALLELS] = log1p(PARALLELS_SCALE * name->in_parallels);
    signs[SIGN_PASSAGES] = log1p(name->n_passages);
    signs[SIGN_KINDRED] = log1p(KINDRED_SCALE * name->in_kindred);
    signs[SIGN_LOCAL] = name->is_local;
    signs[SIGN_UNUSED_IMPORT] = name->is_imported && !name->is_used;
    signs[SIGN_MISSING_IMPORT] = follows_import && name->is_used && !name->is_imported &&
                                 !name->is_local && name->as_bare > name->as_member;
}

static void read_spelling(const struct surroundings *around, struct span name, double *signs)
{
    double above = share_of_parts(&around->above, name),
           below = share_of_parts(&around->below, name);
    signs[SIGN_SHORT] = name.len <= SHORT_BYTES;
    signs[SIGN_TYPED_PARTS] = share_of_parts(&around->typed, name);
    signs[SIGN_NEAR_PARTS] = MAX(above, below);
}

void odds_weigh(const struct window *window, const struct likely_names *names,
                struct expectation *expectation)
{
    struct surroundings around = {.follows_import = code_line_imports(window_above(window, 0))};
    add_parts(&around.typed, &window->typed, window->typed.lines);
    for (size_t n = 0; n < NEAR_LINES; n++) {
        add_parts(&around.above, &window->above, window_above(window, n));
        add_parts(&around.below, &window->below, window_below(window, n));
    }
    double total = 0;
    for (size_t i = 0; i < expectation->count; i++) {
        struct expected_definition *item = &expectation->items[i];
        struct span spelling = span_of(item->definition.name);
        const struct likely_name *name = likely_names_find(names, spelling);
        memset(item->signs, 0, sizeof item->signs);
        item->signs[SIGN_FIRST_CHANCE] = log(item->chance);
        read_spelling(&around, spelling, item->signs);
        if (name)
            read_uses(name, around.follows_import, item->signs);
        double log_odds = 0;
        for (size_t sign = 0; sign < N_SIGNS; sign++)
            log_odds += weights[sign] * item->signs[sign];
        total += item->chance = exp(log_odds);
    }
    for (size_t i = 0; i < expectation->count; i++)
        expectation->items[i].chance /= total;
}
