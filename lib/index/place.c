#include "lib/index/place.h"

#include <ctype.h>
#include <limits.h>

#define MAX_PATH_BYTES 4096
#define MAX_FILES_BY_PATH 8
#define MAX_FILES_BY_TEXT 6
#define NEAREST_LINES 12
#define MAX_TELLING_LINES 24 /* on each side */
#define MIN_TELLING_BYTES 10
#define MARGIN_LINES 3
#define LINES_UNSEEN 60
/* Without a path that says so, the text must be nearly all there: code that is merely much like
 * the window is the best that retrieval can offer. */
#define AGREEMENT_WITH_PATH 0.3
#define AGREEMENT_ALONE 0.7
#define MIN_LINES_ALONE 2

/* With slashes for backslashes, and a URI's escapes undone. */
static char *plain_path(const char *path)
{
    struct buf plain = {0};
    bool is_uri = strstr(path, "://") != NULL;
    size_t len = strlen(path);
    for (const char *at = path + len - MIN(len, MAX_PATH_BYTES); *at; at++) {
        char byte = *at;
        if (is_uri && byte == '%' && isxdigit((unsigned char)at[1]) &&
            isxdigit((unsigned char)at[2])) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        buf_add_char(&plain, byte == '\\' ? '/' : byte);
    }
    return buf_detach(&plain);
}

/* How many last components two paths share, in any case; and whether that is all of one. */
static int shared_components(struct span a, struct span b, bool *is_whole)
{
    int count = 0;
    for (;; a.len--, b.len--) {
        bool a_starts = a.len == 0 || a.text[a.len - 1] == '/';
        bool b_starts = b.len == 0 || b.text[b.len - 1] == '/';
        count += a_starts && b_starts;
        *is_whole = a_starts && b_starts && (a.len == 0 || b.len == 0);
        if (a.len == 0 || b.len == 0 ||
            tolower((unsigned char)a.text[a.len - 1]) != tolower((unsigned char)b.text[b.len - 1]))
            return count;
    }
}

static struct span folder_of(struct span path)
{
    const char *slash = memrchr(path.text, '/', path.len);
    return span_head(path, slash ? (size_t)(slash - path.text) : 0);
}

/* One side of the cursor, against a file. */
struct alignment {
    int cursor_line, n_telling, n_agreeing;
};

static const struct code_line *nth_line(const struct window *window, bool below, size_t n)
{
    return below ? window_below(window, n) : window_above(window, n);
}

static bool is_telling(const struct code_line *line)
{
    return line->text.len - span_indent(line->text) >= MIN_TELLING_BYTES;
}

/* Each line that the file has votes for where that puts the cursor, and nearer lines for more. */
static int vote(const struct code_line **telling, int n_telling, const uint32_t *hashes,
                int n_lines)
{
    double *votes = xcalloc((size_t)n_lines + 2, sizeof *votes);
    int best = 0;
    for (int i = 0; i < n_telling; i++) {
        for (int number = 1; number <= n_lines; number++) {
            if (hashes[number] != telling[i]->hash)
                continue;
            int cursor = CLAMP(number - telling[i]->number, 1, n_lines + 1);
            votes[cursor] += 1.0 / (1 + i / 4.0);
            best = votes[cursor] > votes[best] ? cursor : best;
        }
    }
    free(votes);
    return best;
}

static struct alignment align(const struct window *window, bool below, const uint32_t *hashes,
                              int n_lines)
{
    const struct code_line *telling[MAX_TELLING_LINES], *line;
    struct alignment result = {0};
    for (size_t n = 0; result.n_telling < MAX_TELLING_LINES && (line = nth_line(window, below, n));
         n++) {
        if (is_telling(line))
            telling[result.n_telling++] = line;
    }
    result.cursor_line = vote(telling, result.n_telling, hashes, n_lines);
    /* Lines may have been added or removed since the file was indexed. */
    for (int i = 0; result.cursor_line && i < result.n_telling; i++) {
        int expected = result.cursor_line + telling[i]->number, slack = MAX_TELLING_LINES;
        int number = MAX(expected - slack, 1), last = MIN(expected + slack, n_lines);
        while (number <= last && hashes[number] != telling[i]->hash)
            number++;
        result.n_agreeing += number <= last;
    }
    return result;
}

/* From 1. The caller frees them. */
static uint32_t *hash_lines(struct index *index, const struct indexed_file *file, int *n_lines)
{
    struct buf text = {0};
    tables_add_file_text(index, file, &text);
    uint32_t *hashes = NULL;
    size_t count = 0;
    *ARRAY_PUSH(hashes, count) = 0;
    for (struct span rest = span_of_buf(&text); rest.len > 0;)
        *ARRAY_PUSH(hashes, count) = words_hash(span_next_line(&rest));
    buf_release(&text);
    *n_lines = (int)count - 1;
    return hashes;
}

struct place place_in(struct index *index, const struct window *window,
                      const struct indexed_file *file, int n_components)
{
    struct place place = {file, n_components, .first_line = 1, .last_line = INT_MAX, .near = file};
    int n_lines;
    uint32_t *hashes = hash_lines(index, file, &n_lines);
    struct alignment above = align(window, false, hashes, n_lines);
    struct alignment below = align(window, true, hashes, n_lines);
    free(hashes);
    int n_agreeing = above.n_agreeing + below.n_agreeing;
    double agreement = (double)n_agreeing / MAX(above.n_telling + below.n_telling, 1);
    if (n_components > 0 ? agreement < AGREEMENT_WITH_PATH
                         : agreement < AGREEMENT_ALONE || n_agreeing < MIN_LINES_ALONE)
        return place;
    int from = above.cursor_line ? above.cursor_line : below.cursor_line;
    int to = below.cursor_line ? below.cursor_line : from;
    const struct code *top = &window->above, *bottom = &window->below;
    place.agreement = agreement;
    place.cursor_line = from;
    place.first_line = MIN(from, to) + (top->n_lines ? top->lines[0].number : 0) - MARGIN_LINES;
    /* With no suffix to go by, what follows in the file may be what is being written again. */
    place.last_line =
        MAX(from, to) + MARGIN_LINES +
        (below.cursor_line ? bottom->lines[bottom->n_lines - 1].number : LINES_UNSEEN);
    return place;
}

/* The first file of the folder that the path's folder is most like. */
static const struct indexed_file *neighbour_of(struct index *index, struct span path)
{
    size_t n_files;
    const struct indexed_file *files = tables_files(index, &n_files), *best = NULL;
    int most = -1;
    for (size_t i = 0; i < n_files; i++) {
        if (i > 0 && files[i].folder == files[i - 1].folder)
            continue;
        struct span folder = folder_of(span_of(files[i].path));
        bool is_whole = true;
        int count = folder.len ? shared_components(folder_of(path), folder, &is_whole) : 0;
        if (is_whole && count > most) {
            most = count;
            best = &files[i];
        }
    }
    return best;
}

/* Those whose paths end most like this one. Returns how many components they share with it. */
static int list_namesakes(struct index *index, struct span path, const struct indexed_file **found,
                          size_t *count)
{
    size_t n_files;
    const struct indexed_file *files = tables_files(index, &n_files);
    int most = 1;
    for (size_t i = 0; i < n_files; i++) {
        bool is_whole;
        int n_shared = shared_components(path, span_of(files[i].path), &is_whole);
        if (!is_whole || n_shared < most)
            continue;
        *count = n_shared > most ? 0 : *count;
        most = n_shared;
        if (*count < MAX_FILES_BY_PATH)
            found[(*count)++] = &files[i];
    }
    return most;
}

struct place place_by_path(struct index *index, const struct window *window, const char *path,
                           const struct indexed_file *without)
{
    struct place best = {0};
    if (str_empty(path))
        return best;
    char *plain = plain_path(path);
    const struct indexed_file *namesakes[MAX_FILES_BY_PATH];
    size_t count = 0;
    int n_components = list_namesakes(index, span_of(plain), namesakes, &count);
    for (size_t i = 0; i < count; i++) {
        if (namesakes[i] == without)
            continue;
        struct place place = place_in(index, window, namesakes[i], n_components);
        if (!best.file || place.agreement > best.agreement)
            best = place;
    }
    if (!best.file)
        best.near = neighbour_of(index, span_of(plain));
    free(plain);
    return best;
}

/* Whether the passage has one of the lines nearest the cursor: a cheap test, before its whole file
 * is read. */
static bool shares_a_line(struct index *index, const struct window *window, int64_t id)
{
    struct stored_passage passage = {0};
    bool shares = false;
    tables_read_passage(index, id, &passage);
    for (struct span rest = span_of(passage.text); rest.len > 0 && !shares;) {
        uint32_t hash = words_hash(span_next_line(&rest));
        for (size_t n = 0; n < NEAREST_LINES && !shares; n++) {
            const struct code_line *line = nth_line(window, n % 2, n / 2);
            shares = line && line->hash == hash && is_telling(line);
        }
    }
    stored_passage_release(&passage);
    return shares;
}

void place_by_text(struct index *index, const struct window *window,
                   const struct candidate *candidates, size_t count, struct place *place)
{
    const struct indexed_file *tried[MAX_FILES_BY_TEXT];
    size_t n_tried = 0;
    if (place->agreement > 0)
        return;
    for (size_t i = 0; i < count && n_tried < MAX_FILES_BY_TEXT && place->agreement < 1; i++) {
        const struct indexed_file *file = tables_file(index, PASSAGE_FILE(candidates[i].id));
        bool is_new = file != NULL;
        for (size_t j = 0; j < n_tried; j++)
            is_new &= tried[j] != file;
        if (!is_new || !shares_a_line(index, window, candidates[i].id))
            continue;
        tried[n_tried++] = file;
        struct place found = place_in(index, window, file, 0);
        if (found.agreement > place->agreement)
            *place = found;
    }
}

/* A plugin may have cut the window's top line, so that counts only where there are too few others.
 */
static bool follows_window(const struct window *window, const uint32_t *hashes, int number)
{
    size_t count = window->above.n_lines - (window->above.n_lines > MIN_LINES_ALONE);
    for (size_t n = 0; n < count; n++) {
        const struct code_line *line = window_above(window, n);
        if (number + line->number < 1 || hashes[number + line->number] != line->hash)
            return false;
    }
    return count >= MIN_LINES_ALONE;
}

bool place_is_mirrored(struct index *index, const struct window *window,
                       const struct indexed_file *file, int first_line, int last_line)
{
    int n_lines;
    uint32_t *hashes = hash_lines(index, file, &n_lines);
    bool found = false;
    for (int number = first_line; !found && number <= MIN(last_line, n_lines); number++)
        found = follows_window(window, hashes, number);
    free(hashes);
    return found;
}

bool place_covers(const struct place *place, const struct indexed_file *file, int line)
{
    return file == place->file && line >= place->first_line && line <= place->last_line;
}
