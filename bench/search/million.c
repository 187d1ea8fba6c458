/* The CPU time of searches among a million synthetic passages, with no model.
 *
 *   million FOLDER    makes the index and the vectors there if they are missing, and otherwise asks
 *
 * A passage is words drawn by Zipf's law, and its vector is random. A question is six of one
 * passage's words, and that one's vector with noise added. */
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/index/lookup.h"
#include "lib/index/tables.h"
#include "sources/index_draft.h"

#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

enum { FILES = 20000, PASSAGES_A_FILE = 50, LINES = 6, WORDS_A_LINE = 6, VOCABULARY = 50000 };
enum { PASSAGES = FILES * PASSAGES_A_FILE, DIMENSIONS = 384, QUESTIONS = 300, RESULTS = 10 };
#define QUESTION_COSINE 0.5
#define MODEL "synthetic"

static double draw(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)(mixed >> 11) / (double)(UINT64_C(1) << 53);
}

/* The heading makes it a passage of its own. Comments have no pairs of words to index. */
static void add_lines(struct buf *out, uint64_t passage, int n_lines)
{
    for (int i = 0; i < n_lines * WORDS_A_LINE; i++) {
        const char *start = i == 0 ? "# " : i % WORDS_A_LINE ? "" : "// ";
        buf_printf(out, "%sw%d%c", start, (int)pow(VOCABULARY, draw(&passage)),
                   (i + 1) % WORDS_A_LINE ? ' ' : '\n');
    }
}

/* Adds a random vector of about that length. */
static void add_random(float *vector, uint64_t seed, double length)
{
    for (int i = 0; i < DIMENSIONS; i++)
        vector[i] += (float)((draw(&seed) - 0.5) * length * sqrt(12.0 / DIMENSIONS));
}

static void make(const char *index_path, const char *vectors_path)
{
    struct err err;
    struct index_draft *draft = index_draft_open(index_path, false);
    struct vector_entry *entries = xcalloc(PASSAGES, sizeof *entries);
    int8_t *values = xcalloc(PASSAGES, DIMENSIONS);
    for (size_t file = 0, number = 0; file < FILES; file++) {
        struct buf text = {0};
        char *path = xasprintf("%zu.md", file);
        for (int i = 0; i < PASSAGES_A_FILE; i++, number++) {
            size_t start = text.len;
            float vector[DIMENSIONS] = {0};
            int8_t *own = values + number * DIMENSIONS;
            add_lines(&text, number, LINES);
            add_random(vector, ~number, 1);
            entries[number] = (struct vector_entry){{PASSAGE_ID(file + 1, i * LINES + 1),
                                                     vector_key(path, text.data + start),
                                                     vector_quantise(vector, DIMENSIONS, own)},
                                                    own};
        }
        index_draft_add(draft, (int64_t)file + 1, 0,
                        &(struct tagged_file){path, "markdown", text.data, text.len});
        free(path);
        buf_release(&text);
    }
    if (index_draft_publish(draft, &(struct index_state){0}, false, &err) < 0 ||
        vectors_publish(vectors_path, MODEL, DIMENSIONS, entries, PASSAGES, &err) < 0)
        die(1, "%s", err.message);
    index_draft_close(draft);
    free(values);
    free(entries);
}

/* Returns whether the question's passage is among the results. */
static bool ask(struct index *index, size_t number, bool with_words, int64_t *took_us)
{
    struct err err;
    struct buf text = {0};
    struct passages found;
    float vector[DIMENSIONS] = {0};
    add_lines(&text, number, 1);
    add_random(vector, ~number, QUESTION_COSINE);
    add_random(vector, number + PASSAGES, sqrt(1 - QUESTION_COSINE * QUESTION_COSINE));
    struct index_question question = {with_words ? text.data : NULL, NULL, vector, DIMENSIONS,
                                      MODEL};
    int64_t began_us = clock();
    if (index_matches(index, &question, RESULTS, &found, &err) < 0)
        die(1, "%s", err.message);
    passages_rank(&found, RESULTS);
    *took_us = clock() - began_us;
    bool is_found = false;
    for (size_t i = 0; i < found.count; i++)
        is_found |= str_starts_with(found.items[i].text, text.data);
    passages_release(&found);
    buf_release(&text);
    return is_found;
}

static int compare_times(const void *a, const void *b)
{
    return (int)(*(const int64_t *)a - *(const int64_t *)b);
}

static void measure(struct index *index, bool with_words)
{
    int64_t times[QUESTIONS];
    int n_found = 0;
    for (size_t i = 0; i < QUESTIONS; i++)
        n_found += ask(index, i * (PASSAGES / QUESTIONS), with_words, &times[i]);
    qsort(times, QUESTIONS, sizeof *times, compare_times);
    size_t median = QUESTIONS / 2, p95 = QUESTIONS * 95 / 100;
    printf("%s: median %.1f ms, p95 %.1f ms; found %d of %d\n", with_words ? "both" : "meaning",
           (double)times[median] / 1000, (double)times[p95] / 1000, n_found, QUESTIONS);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die(2, "usage: million FOLDER");
    struct err err;
    char *index_path = xasprintf("%s/" SOURCE_INDEX, argv[1]);
    char *vectors_path = xasprintf("%s/" SOURCE_VECTORS, argv[1]);
    if (!file_exists(vectors_path)) {
        make(index_path, vectors_path);
        puts("Made. Run it again to measure.");
        return 0;
    }
    struct index *index = index_open(index_path, &err);
    if (!index)
        die(1, "%s", err.message);
    measure(index, true);
    measure(index, false);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%d passages; index %d MiB, vectors %d MiB; at most %ld MiB resident, mapped pages "
           "included\n",
           (int)index_state(index)->passages, (int)(index_state(index)->bytes / MIB),
           (int)(tables_vectors(index)->map_bytes / MIB), usage.ru_maxrss / 1024);
    return 0;
}
