/* Measures look-ups in a source's index, with no model: how long they take, and how often they
 * bring what the line at the cursor needs. Prints one JSON object.
 *
 *   build/bench/index SOURCE_FOLDER LINES BUDGET_TOKENS
 *
 * With a budget of 0 it prints instead, for fit.js, a line for each cursor: the definitions that
 * are weighed there, each as which of the written names it has, or 0, and then its signs. */
#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/corpus/corpus.h"
#include "lib/corpus/holes.h"
#include "lib/corpus/source.h"
#include "lib/index/expect.h"
#include "lib/index/lookup.h"
#include "lib/index/needs.h"
#include "lib/index/words.h"

#define LINES_ABOVE 48
#define LINES_BELOW 24
#define LETTERS_BEGUN 3
#define SEARCH_RESULTS 10
#define MIN_QUOTED_BYTES 12

struct share {
    int hits, count;
};

struct times {
    int64_t *us;
    size_t count;
};

enum moment { AT_LINE, AT_NAME, AT_LETTERS, N_MOMENTS };
enum look_up { RETRIEVE, RECOGNISE, SEARCH, N_LOOK_UPS };

struct trial {
    struct index *index;
    int budget;
    struct share definitions[N_MOMENTS], quoted, recognised, leaked;
    struct share tokens, new_names; /* of all lines; the names are those that the window lacks */
    struct times times[N_LOOK_UPS];
};

struct spot {
    const char *path, *text;
    struct hole hole;
};

static void note(struct share *share, bool is_hit)
{
    share->hits += is_hit;
    share->count++;
}

static void note_time(struct times *times, int64_t began_us)
{
    *ARRAY_PUSH(times->us, times->count) = monotonic_us() - began_us;
}

/* What a plugin sends with the cursor at `at`. The caller frees the prefix and the suffix. */
static struct index_cursor cursor_at(struct spot spot, size_t at)
{
    size_t top = at, bottom = spot.hole.end;
    for (int n = 0; top > 0 && (n += spot.text[top - 1] == '\n') <= LINES_ABOVE;)
        top--;
    for (int n = 0; spot.text[bottom] && n <= LINES_BELOW;)
        n += spot.text[bottom++] == '\n';
    return (struct index_cursor){spot.path, xstrndup(spot.text + top, at - top),
                                 xstrndup(spot.text + spot.hole.end, bottom - spot.hole.end), NULL};
}

/* Takes the cursor. */
static struct passages retrieve(const struct trial *trial, struct index_cursor cursor)
{
    struct passages found;
    struct err err;
    if (index_retrieve(trial->index, &cursor, trial->budget, &found, &err) < 0)
        die(EXIT_FAILURE, "%s", err.message);
    free((char *)cursor.prefix);
    free((char *)cursor.suffix);
    return found;
}

static struct passages retrieve_without(const struct trial *trial, struct spot spot, size_t at)
{
    struct index_cursor cursor = cursor_at(spot, at);
    cursor.without_file = spot.path;
    return retrieve(trial, cursor);
}

static bool quotes(const struct passages *found, struct span line)
{
    for (size_t i = 0; i < found->count; i++) {
        if (memmem(found->items[i].text, strlen(found->items[i].text), line.text, line.len))
            return true;
    }
    return false;
}

static bool meets(struct need need, const struct passages *found)
{
    struct json *list = json_new_array();
    for (size_t i = 0; i < found->count; i++)
        json_push(list, passage_to_json(&found->items[i]));
    bool is_met = need_is_met(need, list);
    json_free(list);
    return is_met;
}

static void try_recall(struct trial *trial, struct spot spot)
{
    struct hole hole = spot.hole;
    struct needs needs = index_needs(trial->index, spot.path, spot.text, hole.start, hole.end);
    if (needs.count == 0)
        return;
    struct passages found = retrieve_without(trial, spot, hole.start);
    if (hole.end - hole.start >= MIN_QUOTED_BYTES)
        note(&trial->quoted,
             quotes(&found, (struct span){spot.text + hole.start, hole.end - hole.start}));
    for (size_t i = 0; i < needs.count; i++)
        note(&trial->definitions[AT_LINE], meets(needs.items[i], &found));
    passages_release(&found);
    for (enum moment moment = AT_NAME; moment < N_MOMENTS; moment++) {
        struct need need = needs.items[0];
        size_t n_letters = moment == AT_LETTERS ? MIN(LETTERS_BEGUN, need.len - 1) : 0;
        found = retrieve_without(trial, spot, (size_t)(need.at - spot.text) + n_letters);
        note(&trial->definitions[moment], meets(need, &found));
        passages_release(&found);
    }
}

static void try_worth(struct trial *trial, struct spot spot)
{
    struct passages found = retrieve_without(trial, spot, spot.hole.start);
    struct index_cursor window = cursor_at(spot, spot.hole.start);
    struct code line =
        code_read((struct span){spot.text + spot.hole.start, spot.hole.end - spot.hole.start}, 1);
    for (size_t i = 0; i < line.n_words; i++) {
        char *name = span_copy(line.words[i].text);
        if (!line.words[i].is_prose && !strstr(window.prefix, name) && !strstr(window.suffix, name))
            note(&trial->new_names, quotes(&found, span_of(name)));
        free(name);
    }
    for (size_t i = 0; i < found.count; i++)
        trial->tokens.hits +=
            passage_estimate_tokens(found.items[i].text, strlen(found.items[i].text));
    trial->tokens.count++;
    code_release(&line);
    free((char *)window.prefix);
    free((char *)window.suffix);
    passages_release(&found);
}

static size_t number_of_need(const struct needs *needs, const char *name)
{
    for (size_t i = 0; i < needs->count; i++)
        if (span_eq((struct span){needs->items[i].at, needs->items[i].len}, span_of(name)))
            return i + 1;
    return 0;
}

static void print_signs(const struct trial *trial, struct spot spot)
{
    struct needs needs =
        index_needs(trial->index, spot.path, spot.text, spot.hole.start, spot.hole.end);
    if (needs.count == 0)
        return;
    struct index_cursor cursor = cursor_at(spot, spot.hole.start);
    cursor.without_file = spot.path;
    struct scene *scene = scene_new(trial->index, &cursor);
    scene_find_parallels(scene);
    struct expectation expectation = expectation_of(scene);
    printf("[");
    for (size_t i = 0; i < expectation.count; i++) {
        printf("%s[%zu", i ? "," : "",
               number_of_need(&needs, expectation.items[i].definition.name));
        for (size_t sign = 0; sign < N_SIGNS; sign++)
            printf(",%.4f", expectation.items[i].signs[sign]);
        printf("]");
    }
    puts("]");
    expectation_release(&expectation);
    scene_free(scene);
    free((char *)cursor.prefix);
    free((char *)cursor.suffix);
}

static bool holds_line(const struct passages *found, struct spot spot)
{
    int line = 1;
    for (size_t at = 0; at < spot.hole.start; at++)
        line += spot.text[at] == '\n';
    for (size_t i = 0; i < found->count; i++) {
        const struct passage *passage = &found->items[i];
        if (passage->reason == PASSAGE_SIMILAR && str_eq(passage->path, spot.path) &&
            line >= passage->first_line && line <= passage->last_line)
            return true;
    }
    return false;
}

/* As in use, with the file in the index. Every other request names no path. */
static void try_speed(struct trial *trial, struct spot spot)
{
    struct index_cursor cursor = cursor_at(spot, spot.hole.start);
    cursor.path = trial->leaked.count % 2 ? cursor.path : NULL;
    int64_t began_us = monotonic_us();
    struct index_claim claim = index_recognise(trial->index, &cursor);
    note_time(&trial->times[RECOGNISE], began_us);
    note(&trial->recognised, str_eq(claim.path, spot.path));

    began_us = monotonic_us();
    struct passages found = retrieve(trial, cursor);
    note_time(&trial->times[RETRIEVE], began_us);
    note(&trial->leaked, holds_line(&found, spot));
    passages_release(&found);

    char *words = xstrndup(spot.text + spot.hole.start, spot.hole.end - spot.hole.start);
    struct err err;
    began_us = monotonic_us();
    if (index_search(trial->index, words, SEARCH_RESULTS, &found, &err) < 0)
        die(EXIT_FAILURE, "%s", err.message);
    note_time(&trial->times[SEARCH], began_us);
    passages_release(&found);
    free(words);
}

/* Files take turns, as in `kennel eval`, and one line in three is begun already. */
static void try_lines(struct trial *trial, const struct corpus *corpus, int n_lines)
{
    uint64_t dice = 1;
    for (int n_done = 0, n_draws = 0; n_done < n_lines && n_draws < 100 * n_lines; n_draws++) {
        const struct corpus_file *file = &corpus->files[corpus_dice(&dice) % corpus->n_files];
        struct spot spot = {file->path, corpus_text(corpus, file), {0}};
        size_t len = (size_t)file->text_bytes;
        enum hole_kind kind = corpus_dice(&dice) % 3 ? HOLE_LINE : HOLE_REST_OF_LINE;
        if (!corpus_draw_hole(spot.text, len, 0, len, kind, &dice, &spot.hole))
            continue;
        n_done++;
        if (trial->budget == 0) {
            print_signs(trial, spot);
            continue;
        }
        try_recall(trial, spot);
        try_worth(trial, spot);
        try_speed(trial, spot);
    }
}

static void add_share(struct json *json, const char *key, struct share share)
{
    struct json *figures = json_set_object(json, key);
    json_set_int(figures, "hits", share.hits);
    json_set_int(figures, "of", share.count);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Releases them. */
static void add_times(struct json *json, const char *key, struct times times)
{
    if (times.count == 0)
        return;
    qsort(times.us, times.count, sizeof *times.us, compare_times);
    struct json *figures = json_set_object(json, key);
    size_t p50 = times.count / 2, p95 = times.count * 95 / 100;
    json_set_number(figures, "p50_ms", (double)times.us[p50] / 1000);
    json_set_number(figures, "p95_ms", (double)times.us[p95] / 1000);
    free(times.us);
}

static void print_figures(const struct trial *trial)
{
    static const char *const moments[] = {"defined_at_line", "defined_at_name",
                                          "defined_at_letters"};
    static const char *const look_ups[] = {"retrieve", "recognise", "search"};
    struct json *json = json_new_object();
    for (size_t i = 0; i < N_MOMENTS; i++)
        add_share(json, moments[i], trial->definitions[i]);
    add_share(json, "line_quoted", trial->quoted);
    add_share(json, "new_names_shown", trial->new_names);
    json_set_int(json, "mean_tokens", trial->tokens.hits / MAX(trial->tokens.count, 1));
    add_share(json, "file_recognised", trial->recognised);
    add_share(json, "edited_line_returned", trial->leaked);
    for (size_t i = 0; i < N_LOOK_UPS; i++)
        add_times(json, look_ups[i], trial->times[i]);
    struct buf text = {0};
    json_print(&text, json);
    puts(buf_str(&text));
    buf_release(&text);
    json_free(json);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        die(EXIT_FAILURE, "usage: index SOURCE_FOLDER LINES BUDGET_TOKENS");
    char *corpus_path = xasprintf("%s/" SOURCE_CORPUS, argv[1]);
    char *index_path = xasprintf("%s/" SOURCE_INDEX, argv[1]);
    struct err err;
    struct corpus corpus;
    struct trial trial = {index_open(index_path, &err), .budget = (int)strtol(argv[3], NULL, 10)};
    if (!trial.index || corpus_open(corpus_path, &corpus, &err) < 0)
        die(EXIT_FAILURE, "%s", err.message);
    try_lines(&trial, &corpus, corpus.n_files ? (int)strtol(argv[2], NULL, 10) : 0);
    if (trial.budget > 0)
        print_figures(&trial);
    corpus_release(&corpus);
    index_close(trial.index);
    free(index_path);
    free(corpus_path);
    return EXIT_SUCCESS;
}
