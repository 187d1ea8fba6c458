#include "lib/corpus/similar.h"

#include "lib/corpus/holes.h"

#include <ctype.h>

#define RUN_WORDS 5
#define NEAR_PERCENT 70
/* Only sketches that agree on a whole band are compared. A pair at 70% does in all but two cases in
 * a million. */
#define BAND_SIZE 3
#define N_BANDS (SKETCH_SIZE / BAND_SIZE)
/* A band that many files have tells little, and keeping them all would make a scan quadratic. */
#define MAX_FILES_A_KEY 2
#define FIRST_SLOTS 1024

/* FNV-1a, and then a mix, since its low bits are weak. */
uint64_t corpus_hash(const void *bytes, size_t len)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return corpus_dice(&hash);
}

/* Past the comment or the import that begins a line's text; `text` itself if there is none, and
 * NULL if it never ends. */
static const char *past_preamble(const char *text)
{
    static const char *const forms[][2] = {
        {"/*", "*/"},       {"\"\"\"", "\"\"\""}, {"'''", "'''"},     {"<!--", "-->"},
        {"(* ", "*)"},      {"(*\n", "*)"},       {"(**", "*)"},      {"{-", "-}"},
        {"<#", "#>"},       {"--[[", "]]"},       {"=begin", "=end"}, {"import (", ")"},
        {"import {", "}"},  {"//", "\n"},         {"--", "\n"},       {";", "\n"},
        {"%", "\n"},        {"! ", "\n"},         {"' ", "\n"},       {"REM ", "\n"},
        {"#include", "\n"}, {"#import", "\n"},    {"import ", "\n"},  {"from ", "\n"},
        {"using ", "\n"},   {"use ", "\n"},       {"package ", "\n"}, {"require ", "\n"}};
    if (*text == '#' && !islower((unsigned char)text[1]))
        return strchrnul(text, '\n');
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        if (*text != *forms[i][0] || !str_starts_with(text, forms[i][0]))
            continue;
        const char *end = strstr(text + strlen(forms[i][0]), forms[i][1]);
        return end ? end + strlen(forms[i][1]) - (*forms[i][1] == '\n') : NULL;
    }
    return text;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

struct runs {
    uint64_t *hashes;
    size_t count;
};

static struct runs runs_of(const char *text)
{
    struct runs runs = {xmalloc((strlen(text) + 1) * sizeof *runs.hashes), 0};
    uint64_t run = 0;
    bool begins_line = true;
    const char *code_until = text; /* nothing before this is passed over; NULL for the whole text */
    for (const char *end; *text; text = end) {
        end = text + 1;
        if (isspace((unsigned char)*text)) {
            begins_line |= *text == '\n';
            continue;
        }
        bool is_long_string =
            (*text == '"' || *text == '\'') && text[1] == *text && text[2] == *text;
        if (code_until && text >= code_until && (begins_line || is_long_string)) {
            /* The quotes that close a string begun within a line open no comment. */
            code_until = past_preamble(text);
            if (begins_line && code_until && code_until > text) {
                end = code_until;
                continue;
            }
        }
        begins_line = false;
        while (is_word_byte(*text) && is_word_byte(*end))
            end++;
        /* A word has been shifted out after RUN_WORDS more. */
        run = run << (64 / RUN_WORDS + 1) ^ corpus_hash(text, end - text);
        uint64_t state = run;
        runs.hashes[runs.count++] = corpus_dice(&state);
    }
    return runs;
}

struct sketch sketch_of(const char *text, size_t len)
{
    struct sketch sketch = {.text_hash = corpus_hash(text, len)};
    memset(sketch.least, 0xff, sizeof(sketch.least));
    struct runs runs = runs_of(text);
    for (size_t at = 0; at < runs.count; at++) {
        uint32_t first = (uint32_t)runs.hashes[at], stride = (uint32_t)(runs.hashes[at] >> 32) | 1;
        for (uint32_t i = 0; i < SKETCH_SIZE; i++) {
            uint32_t value = first + i * stride;
            value = (value ^ value >> 16) * 0x45d9f3bU;
            sketch.least[i] = MIN(sketch.least[i], value);
        }
    }
    free(runs.hashes);
    return sketch;
}

/* Of the distinct runs in either text, how many are in both. */
static int percent_of_runs_shared(const char *a, const char *b)
{
    struct runs sides[] = {runs_of(a), runs_of(b)};
    size_t n_slots = 2 * (sides[0].count + sides[1].count) + 1, in_either = 0, in_both = 0;
    /* A slot's two low bits say which sides have its run. */
    uint64_t *slots = xcalloc(n_slots, sizeof *slots);
    for (unsigned side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            uint64_t run = sides[side].hashes[i] >> 2;
            size_t at = run % n_slots;
            while (slots[at] && slots[at] >> 2 != run)
                at = at + 1 < n_slots ? at + 1 : 0;
            in_either += !slots[at];
            in_both += side == 1 && (slots[at] & 3) == 1;
            slots[at] |= run << 2 | 1U << side;
        }
        free(sides[side].hashes);
    }
    free(slots);
    return in_either ? (int)(100 * in_both / in_either) : 0;
}

struct indexed_sketch {
    struct sketch sketch;
    size_t id;
};

/* Open addressing. `place` is 1 + the sketch's, and 0 in a free slot. */
struct sketch_slot {
    uint32_t key, place;
};

/* One for each band, and one for the whole text. */
#define N_KEYS (N_BANDS + 1)

static void make_keys(const struct sketch_index *index, const struct sketch *sketch,
                      uint32_t keys[N_KEYS])
{
    for (size_t i = 0; i < N_KEYS; i++) {
        keys[i] = (uint32_t)(i < N_BANDS ? corpus_hash(&sketch->least[i * BAND_SIZE],
                                                       BAND_SIZE * sizeof(uint32_t))
                                         : sketch->text_hash);
        __builtin_prefetch(&index->slots[keys[i] & (index->n_slots - 1)]);
    }
}

static void put_slot(struct sketch_index *index, struct sketch_slot slot)
{
    size_t mask = index->n_slots - 1, at = slot.key & mask, n_same = 0;
    for (; index->slots[at].place; at = (at + 1) & mask)
        n_same += index->slots[at].key == slot.key;
    if (n_same == MAX_FILES_A_KEY)
        return;
    index->slots[at] = slot;
    index->n_used++;
}

static void grow(struct sketch_index *index)
{
    struct sketch_slot *old = index->slots;
    size_t n_old = index->n_slots;
    index->n_slots = MAX(2 * n_old, FIRST_SLOTS);
    index->slots = xcalloc(index->n_slots, sizeof *index->slots);
    index->n_used = 0;
    for (size_t i = 0; i < n_old; i++)
        if (old[i].place)
            put_slot(index, old[i]);
    free(old);
}

void sketch_index_add(struct sketch_index *index, const struct sketch *sketch, size_t id)
{
    if (4 * (index->n_used + N_KEYS) > 3 * index->n_slots)
        grow(index);
    *ARRAY_PUSH(index->sketches, index->count) = (struct indexed_sketch){*sketch, id};
    uint32_t keys[N_KEYS];
    make_keys(index, sketch, keys);
    for (size_t i = 0; i < N_KEYS; i++)
        put_slot(index, (struct sketch_slot){keys[i], (uint32_t)index->count});
}

struct sketch_match sketch_index_find(const struct sketch_index *index, const struct sketch *sketch)
{
    struct sketch_match best = {.percent = NEAR_PERCENT - 1};
    if (index->count == 0)
        return best;
    uint32_t keys[N_KEYS];
    make_keys(index, sketch, keys);
    for (size_t i = 0, mask = index->n_slots - 1; i < N_KEYS; i++) {
        for (size_t at = keys[i] & mask; index->slots[at].place; at = (at + 1) & mask) {
            if (index->slots[at].key != keys[i])
                continue;
            const struct indexed_sketch *other = &index->sketches[index->slots[at].place - 1];
            if (other->sketch.text_hash == sketch->text_hash)
                return (struct sketch_match){true, true, other->id, 100};
            int same = 0;
            for (int j = 0; j < SKETCH_SIZE; j++)
                same += other->sketch.least[j] == sketch->least[j];
            if (100 * same / SKETCH_SIZE > best.percent)
                best = (struct sketch_match){true, false, other->id, 100 * same / SKETCH_SIZE};
        }
    }
    return best;
}

struct sketch_match sketch_confirm(struct sketch_match match, const char *text,
                                   struct corpus_writer *writer)
{
    if (!match.found || match.identical)
        return match;
    char *other = corpus_writer_text(writer, &writer->corpus.files[match.id]);
    match.percent = percent_of_runs_shared(text, other);
    match.found = match.percent >= NEAR_PERCENT;
    free(other);
    return match;
}

void sketch_index_release(struct sketch_index *index)
{
    free(index->sketches);
    free(index->slots);
    *index = (struct sketch_index){0};
}
