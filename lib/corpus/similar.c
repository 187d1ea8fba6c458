#include "lib/corpus/similar.h"

#include "lib/corpus/holes.h"

#include <ctype.h>

#define RUN_WORDS 5
#define NEAR_PERCENT 70
/* Only sketches that agree on a whole band are compared. A pair at 70% does in all but two cases in
 * a million. */
#define BAND_SIZE 3
#define N_BANDS (SKETCH_SIZE / BAND_SIZE)
#define N_BUCKETS (1 << 20)

/* A link is 1 + the sketch's place * N_BANDS + the band, and 0 ends a chain. */
struct indexed_sketch {
    struct sketch sketch;
    size_t id;
    uint32_t next[N_BANDS];
};

/* FNV-1a, and then a mix, since its low bits are weak. */
uint64_t corpus_hash(const void *bytes, size_t len)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return corpus_dice(&hash);
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static void add_run(struct sketch *sketch, uint64_t hash)
{
    uint32_t first = (uint32_t)hash, stride = (uint32_t)(hash >> 32) | 1;
    for (uint32_t i = 0; i < SKETCH_SIZE; i++) {
        uint32_t value = first + i * stride;
        value = (value ^ value >> 16) * 0x45d9f3bU;
        sketch->least[i] = MIN(sketch->least[i], value);
    }
}

struct sketch sketch_of(const char *text, size_t len)
{
    struct sketch sketch = {.text_hash = corpus_hash(text, len)};
    memset(sketch.least, 0xff, sizeof(sketch.least));
    uint64_t run = 0;
    for (size_t start = 0, end; start < len; start = end) {
        end = start + 1;
        if (isspace((unsigned char)text[start]))
            continue;
        while (end < len && is_word_byte(text[start]) && is_word_byte(text[end]))
            end++;
        /* A word has been shifted out after RUN_WORDS more. */
        run = run << (64 / RUN_WORDS + 1) ^ corpus_hash(text + start, end - start);
        uint64_t state = run;
        add_run(&sketch, corpus_dice(&state));
    }
    return sketch;
}

static size_t bucket_of(const struct sketch *sketch, size_t band)
{
    return corpus_hash(&sketch->least[band * BAND_SIZE], BAND_SIZE * sizeof(uint32_t)) % N_BUCKETS;
}

void sketch_index_add(struct sketch_index *index, const struct sketch *sketch, size_t id)
{
    if (!index->buckets)
        index->buckets = xcalloc(N_BUCKETS, sizeof(*index->buckets));
    struct indexed_sketch *entry = ARRAY_PUSH(index->sketches, index->count);
    entry->sketch = *sketch;
    entry->id = id;
    for (size_t band = 0; band < N_BANDS; band++) {
        uint32_t *head = &index->buckets[bucket_of(sketch, band)];
        entry->next[band] = *head;
        *head = (uint32_t)(1 + (index->count - 1) * N_BANDS + band);
    }
}

static int percent_shared(const struct sketch *a, const struct sketch *b)
{
    int same = 0;
    for (int i = 0; i < SKETCH_SIZE; i++)
        same += a->least[i] == b->least[i];
    return 100 * same / SKETCH_SIZE;
}

struct sketch_match sketch_index_find(const struct sketch_index *index, const struct sketch *sketch)
{
    struct sketch_match best = {.percent = NEAR_PERCENT - 1};
    for (size_t band = 0; index->buckets && band < N_BANDS; band++) {
        for (uint32_t link = index->buckets[bucket_of(sketch, band)]; link;) {
            const struct indexed_sketch *entry = &index->sketches[(link - 1) / N_BANDS];
            if (entry->sketch.text_hash == sketch->text_hash)
                return (struct sketch_match){true, true, entry->id, 100};
            int percent = percent_shared(&entry->sketch, sketch);
            if (percent > best.percent)
                best = (struct sketch_match){true, false, entry->id, percent};
            link = entry->next[(link - 1) % N_BANDS];
        }
    }
    return best;
}

void sketch_index_release(struct sketch_index *index)
{
    free(index->sketches);
    free(index->buckets);
    *index = (struct sketch_index){0};
}
