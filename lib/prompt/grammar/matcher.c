#include "lib/prompt/grammar/matcher.h"

/* The schemas that grammar.c writes stay below these; patterns may not. */
#define MAX_READINGS 4096
#define MAX_REACHED ((size_t)8 * MAX_READINGS)
/* Past these, what has been remembered is forgotten. A state takes 1 KiB. */
#define MAX_STATES 2048
#define MAX_KEPT_READINGS ((size_t)256 * 1024)
#define MAX_FRAMES ((size_t)256 * 1024)

enum { UNKNOWN, REFUSED, FIRST_STATE };

/* A node, and the frame that its rule returns to, which is 0 for the root. A frame is such a pair
 * too. Equal frames are one, so equal readings have equal numbers. */
struct reading {
    uint32_t node, frame;
};

struct state {
    uint32_t next[256];
    size_t first, count; /* in `readings`: those at a node that reads bytes */
    bool is_whole;
};

/* From keys other than 0 to numbers. {0} is empty. */
struct table {
    struct slot {
        uint64_t key;
        uint32_t value;
    } * slots;
    size_t count, size;
};

struct matcher {
    const struct automaton *automaton;
    uint32_t now;
    size_t work;

    struct state *states;
    struct reading *readings, *frames, *reached;
    size_t n_states, n_readings, n_frames, n_reached;
    struct table state_numbers, frame_numbers, seen;
};

static uint64_t key_of(struct reading reading)
{
    uint64_t key = ((uint64_t)reading.frame << 32 | reading.node) * UINT64_C(0x9E3779B97F4A7C15);
    key = (key ^ key >> 32) * UINT64_C(0xBF58476D1CE4E5B9);
    return key ^ key >> 32; /* each step can be undone, so no two readings share a key */
}

/* The key's number, which is 0 for a new key. The address lasts until the next call. */
static uint32_t *table_at(struct table *table, uint64_t key)
{
    if (2 * table->count >= table->size) {
        struct table larger = {.size = MAX(4 * table->size, 64)};
        larger.slots = xcalloc(larger.size, sizeof *larger.slots);
        for (size_t i = 0; i < table->size; i++)
            if (table->slots[i].key)
                *table_at(&larger, table->slots[i].key) = table->slots[i].value;
        free(table->slots);
        *table = larger;
    }
    size_t at = key & (table->size - 1);
    while (table->slots[at].key && table->slots[at].key != key)
        at = (at + 1) & (table->size - 1);
    table->count += !table->slots[at].key;
    table->slots[at].key = key;
    return &table->slots[at].value;
}

static void table_clear(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

static uint32_t push_frame(struct matcher *matcher, struct reading back)
{
    uint32_t *number = table_at(&matcher->frame_numbers, key_of(back));
    if (!*number) {
        *number = (uint32_t)matcher->n_frames;
        *ARRAY_PUSH(matcher->frames, matcher->n_frames) = back;
    }
    return *number;
}

static void reach(struct matcher *matcher, struct reading reading)
{
    matcher->work += 4;
    if (matcher->n_reached < MAX_REACHED && (*table_at(&matcher->seen, key_of(reading)))++ == 0)
        *ARRAY_PUSH(matcher->reached, matcher->n_reached) = reading;
}

/* Reaches all that follows a reading without a byte. Gives whether it reads bytes too. */
static bool spread(struct matcher *matcher, struct reading reading)
{
    const struct automaton *automaton = matcher->automaton;
    bool reads = false;
    for (uint32_t at = automaton->nodes[reading.node].edges; at;) {
        const struct automaton_edge *edge = &automaton->edges[at];
        const struct automaton_node *to = &automaton->nodes[edge->to];
        struct reading after = {edge->to, reading.frame};
        matcher->work++;
        /* A call at the end of a rule needs no frame, which keeps a loop in one state. */
        if (edge->call)
            after = (struct reading){edge->call,
                                     to->edges ? push_frame(matcher, after) : reading.frame};
        if (edge->high)
            reads = true;
        else
            reach(matcher, after);
        at = edge->sibling;
    }
    if (automaton->nodes[reading.node].is_final && reading.frame)
        reach(matcher, matcher->frames[reading.frame]);
    return reads;
}

/* Numbers the readings from `first` on. Equal ones in another order are merely another state. */
static uint32_t number_state(struct matcher *matcher, size_t first, bool is_whole)
{
    size_t count = matcher->n_readings - first;
    uint64_t key = is_whole;
    for (size_t i = first; i < matcher->n_readings; i++)
        key = key * 31 + key_of(matcher->readings[i]);
    uint32_t *number = table_at(&matcher->state_numbers, key ? key : 1);
    const struct state *known = &matcher->states[*number];
    if (*number && known->count == count && known->is_whole == is_whole &&
        (count == 0 || !memcmp(&matcher->readings[known->first], &matcher->readings[first],
                               count * sizeof *matcher->readings))) {
        matcher->n_readings = first;
        return *number;
    }
    matcher->work += 64;
    *ARRAY_PUSH(matcher->states, matcher->n_states) =
        (struct state){.first = first, .count = count, .is_whole = is_whole};
    return *number = (uint32_t)matcher->n_states - 1;
}

/* The state of what has been reached, and of all that this leads to. */
static uint32_t settle(struct matcher *matcher)
{
    size_t first = matcher->n_readings, limit = matcher->work + MATCHER_MAX_WORK;
    bool is_whole = false;
    for (size_t i = 0; i < matcher->n_reached; i++) {
        struct reading reading = matcher->reached[i];
        size_t count = matcher->n_readings - first;
        if (count == MAX_READINGS || (count > 0 && matcher->work > limit))
            break;
        is_whole |= !reading.frame && matcher->automaton->nodes[reading.node].is_final;
        if (spread(matcher, reading))
            *ARRAY_PUSH(matcher->readings, matcher->n_readings) = reading;
    }
    matcher->n_reached = 0;
    table_clear(&matcher->seen);
    return is_whole || matcher->n_readings > first ? number_state(matcher, first, is_whole)
                                                   : REFUSED;
}

/* Works out a byte, and with it the bytes around it that every edge treats alike. */
static uint32_t learn(struct matcher *matcher, uint32_t from, uint8_t byte)
{
    const struct automaton *automaton = matcher->automaton;
    int low = 0, high = UINT8_MAX;
    for (size_t i = 0; i < matcher->states[from].count; i++) {
        struct reading reading = matcher->readings[matcher->states[from].first + i];
        for (uint32_t at = automaton->nodes[reading.node].edges; at; matcher->work++) {
            const struct automaton_edge *edge = &automaton->edges[at];
            if (edge->high && byte > edge->high) {
                low = MAX(low, edge->high + 1);
            } else if (edge->high && byte < edge->low) {
                high = MIN(high, edge->low - 1);
            } else if (edge->high) {
                low = MAX(low, edge->low), high = MIN(high, edge->high);
                reach(matcher, (struct reading){edge->to, reading.frame});
            }
            at = edge->sibling;
        }
    }
    uint32_t to = settle(matcher);
    for (int alike = low; alike <= high; alike++)
        matcher->states[from].next[alike] = to;
    return to;
}

/* Once the work is used up, what is not known yet is refused, unless the caller `insists`. */
static inline uint32_t advance(struct matcher *matcher, uint32_t from, char byte, bool insists)
{
    uint32_t to = matcher->states[from].next[(uint8_t)byte];
    if (to != UNKNOWN)
        return to;
    return insists || matcher->work < MATCHER_MAX_WORK ? learn(matcher, from, (uint8_t)byte)
                                                       : REFUSED;
}

static uint32_t state_after(struct matcher *matcher, struct span text, bool insists)
{
    uint32_t state = matcher->now;
    matcher->work = 0;
    for (size_t i = 0; i < text.len && state != REFUSED; i++)
        state = advance(matcher, state, text.text[i], insists);
    return state;
}

static void start_empty(struct matcher *matcher, const struct automaton *automaton)
{
    *matcher = (struct matcher){.automaton = automaton};
    ARRAY_PUSH(matcher->frames, matcher->n_frames);
    while (matcher->n_states < FIRST_STATE)
        ARRAY_PUSH(matcher->states, matcher->n_states);
}

static void release(struct matcher *matcher)
{
    free(matcher->states);
    free(matcher->readings);
    free(matcher->frames);
    free(matcher->reached);
    table_clear(&matcher->state_numbers);
    table_clear(&matcher->frame_numbers);
}

/* Keeps the present readings and their frames, of which each comes after the one it returns to. If
 * even these are too many, the later readings go. */
static void forget(struct matcher *matcher)
{
    struct matcher old = *matcher;
    const struct state *now = &old.states[old.now];
    uint32_t *kept = xcalloc(old.n_frames, sizeof *kept);
    size_t count = 0;
    for (size_t n_kept = 0; count < now->count && n_kept < MAX_FRAMES / 4; count++)
        for (uint32_t at = old.readings[now->first + count].frame; at && !kept[at]; n_kept++)
            kept[at] = 1, at = old.frames[at].frame;
    start_empty(matcher, old.automaton);
    for (size_t at = 1; at < old.n_frames; at++)
        if (kept[at])
            kept[at] = push_frame(
                matcher, (struct reading){old.frames[at].node, kept[old.frames[at].frame]});
    for (size_t i = now->first; i < now->first + count; i++)
        *ARRAY_PUSH(matcher->readings, matcher->n_readings) =
            (struct reading){old.readings[i].node, kept[old.readings[i].frame]};
    matcher->now = number_state(matcher, 0, now->is_whole);
    free(kept);
    release(&old);
}

struct matcher *matcher_new(const struct automaton *automaton)
{
    struct matcher *matcher = xmalloc(sizeof *matcher);
    start_empty(matcher, automaton);
    reach(matcher, (struct reading){automaton->root, 0});
    matcher->now = settle(matcher);
    return matcher;
}

void matcher_free(struct matcher *matcher)
{
    if (matcher)
        release(matcher);
    free(matcher);
}

bool matcher_allows(struct matcher *matcher, struct span text)
{
    return state_after(matcher, text, false) != REFUSED;
}

/* What has just been allowed is remembered, so insisting costs it nothing. */
bool matcher_take(struct matcher *matcher, struct span text)
{
    uint32_t state = state_after(matcher, text, true);
    if (state == REFUSED)
        return false;
    matcher->now = state;
    if (matcher->n_states > MAX_STATES || matcher->n_readings > MAX_KEPT_READINGS ||
        matcher->n_frames > MAX_FRAMES)
        forget(matcher);
    return true;
}

bool matcher_is_whole(const struct matcher *matcher)
{
    return matcher->states[matcher->now].is_whole;
}

/* The first entry after `entry` that does not start with `start`. Most such runs are short. */
static size_t skip_run(const struct vocabulary *vocabulary, size_t entry, struct span start)
{
    size_t count = vocabulary->tokenizer.n_tokens;
    for (size_t stride = 1; stride > 0;) {
        bool is_within = entry + stride < count &&
                         span_starts_with(vocabulary->sorted[entry + stride].text, start);
        entry += is_within ? stride : 0;
        stride = is_within ? 2 * stride : stride / 2;
    }
    return entry + 1;
}

/* The sorted vocabulary is a trie: `path` has the states along the last text that was read. */
void matcher_add_allowed(struct matcher *matcher, const struct vocabulary *vocabulary,
                         struct tokens *out)
{
    uint32_t path[256] = {matcher->now};
    struct span last = {"", 0};
    size_t n_before = out->count;
    matcher->work = 0;
    for (size_t entry = 0; entry < (size_t)vocabulary->tokenizer.n_tokens;) {
        struct span text = vocabulary->sorted[entry].text;
        size_t at = span_common_len(last, text);
        for (; at < text.len && at + 1 < ARRAY_LEN(path); at++) {
            path[at + 1] = advance(matcher, path[at], text.text[at], out->count == n_before && !at);
            if (path[at + 1] == REFUSED)
                break;
        }
        last = span_head(text, at);
        if (at < text.len) {
            entry = skip_run(vocabulary, entry, span_head(text, at + 1));
            continue;
        }
        if (text.len > 0)
            tokens_add(out, vocabulary->sorted[entry].id);
        entry++;
    }
}

size_t matcher_work(const struct matcher *matcher)
{
    return matcher->work;
}
