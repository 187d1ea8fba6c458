#include "cli/bench_script.h"

#include <fts.h>

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/language.h"
#include "lib/prompt/text.h"

#define LINES_ABOVE 48
#define LINES_TYPED 3
#define LINES_BELOW 24
#define MAX_FILE_BYTES MIB
#define MAX_ENTRIES 200000

struct paths {
    char **items;
    size_t count;
};

static bool is_listed(const char *list, const char *word)
{
    char *spaced = xasprintf(" %s ", word);
    bool found = strcasestr(list, spaced);
    free(spaced);
    return found;
}

static bool is_source(const FTSENT *entry)
{
    return entry->fts_level == FTS_ROOTLEVEL || language_of_name(entry->fts_name);
}

static bool is_others_code(const FTSENT *entry)
{
    return entry->fts_level > FTS_ROOTLEVEL &&
           (entry->fts_name[0] == '.' ||
            is_listed(" node_modules vendor third_party venv build dist target ", entry->fts_name));
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int find_sources(const char *path, struct paths *paths, struct err *err)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = file_exists(path)
                    ? fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name)
                    : NULL;
    if (!walk)
        return fail_as(err, ERR_NOT_FOUND,
                       "%s does not exist" REMEDY "name a folder of source code", path);
    FTSENT *entry;
    for (size_t n_seen = 0; n_seen < MAX_ENTRIES && (entry = fts_read(walk)); n_seen++) {
        if (entry->fts_info == FTS_D && is_others_code(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F && is_source(entry))
            *ARRAY_PUSH(paths->items, paths->count) = xstrdup(entry->fts_path);
    }
    fts_close(walk);
    return 0;
}

struct source {
    struct buf text;
    struct span *lines;
    size_t n_lines;
};

/* A file that cannot be read as text has no lines. */
static struct source source_read(const char *path)
{
    struct source source = {0};
    file_read_text(path, MAX_FILE_BYTES, &source.text, &(struct err){0});
    for (struct span rest = span_of_buf(&source.text); rest.len > 0;)
        *ARRAY_PUSH(source.lines, source.n_lines) = span_next_line(&rest);
    return source;
}

static char *join_lines(const struct source *source, const char *lead, size_t first, size_t count)
{
    struct buf text = {0};
    buf_add_str(&text, lead);
    for (size_t row = first; row < first + count; row++)
        buf_printf(&text, "%.*s\n", (int)source->lines[row].len, source->lines[row].text);
    return buf_detach(&text);
}

/* A call or an assignment of ordinary length. */
static bool is_code(struct span line)
{
    line = span_trim(line);
    return line.len >= 12 && line.len <= 72 && !strchr("#/*'\"", line.text[0]) &&
           (span_holds(line, "(") || span_holds(line, "="));
}

static size_t roll(unsigned short dice[3], size_t sides)
{
    return (size_t)nrand48(dice) % sides;
}

/* A row that starts enough lines of code, each with the same chance; or 0 for none. */
static size_t choose_start(const struct source *source, unsigned short dice[3])
{
    size_t chosen = 0, n_found = 0, n_in_a_row = 0;
    for (size_t row = LINES_ABOVE; row + LINES_BELOW < source->n_lines; row++) {
        n_in_a_row = is_code(source->lines[row]) ? n_in_a_row + 1 : 0;
        if (n_in_a_row >= LINES_TYPED && roll(dice, ++n_found) == 0)
            chosen = row + 1 - LINES_TYPED;
    }
    return chosen;
}

static void add_pauses(const struct source *source, size_t row, unsigned short dice[3],
                       struct bench_episode *episode)
{
    struct span line = span_trim_end(source->lines[row]);
    for (size_t column = span_indent(line), n_keys = 3; column + 2 < line.len; column += n_keys) {
        size_t cut = span_char_start(line, column);
        *ARRAY_PUSH(episode->pauses, episode->n_pauses) = (struct bench_pause){
            .above = join_lines(source, "", row - LINES_ABOVE, LINES_ABOVE),
            .typed = span_copy(span_head(line, cut)),
            .truth = span_copy(span_from(line, cut)),
            .n_keys = (int)n_keys,
        };
        n_keys = 3 + roll(dice, 7);
    }
}

static bool add_episode(const char *path, unsigned short dice[3], struct bench_script *script)
{
    struct source source = source_read(path);
    size_t start = choose_start(&source, dice);
    if (start > 0) {
        struct bench_episode *episode = ARRAY_PUSH(script->episodes, script->count);
        episode->below = join_lines(&source, "\n", start + LINES_TYPED, LINES_BELOW);
        for (size_t row = start; row < start + LINES_TYPED; row++)
            add_pauses(&source, row, dice, episode);
    }
    buf_release(&source.text);
    free(source.lines);
    return start > 0;
}

/* Every usable file is drawn once before any is drawn again. */
static void draw(struct paths *paths, size_t count, unsigned short dice[3],
                 struct bench_script *script)
{
    for (size_t n_undrawn = 0; script->count < count && paths->count > 0;) {
        n_undrawn = n_undrawn ? n_undrawn : paths->count;
        char **drawn = &paths->items[roll(dice, n_undrawn)], *path = *drawn;
        *drawn = paths->items[--n_undrawn];
        paths->items[n_undrawn] = path;
        if (!add_episode(path, dice, script)) {
            paths->items[n_undrawn] = paths->items[--paths->count];
            free(path);
        }
    }
}

int bench_script_draw(const char *path, size_t count, int64_t seed, struct bench_script *script,
                      struct err *err)
{
    unsigned short dice[3] = {0x330E, (unsigned short)seed, (unsigned short)(seed >> 16)};
    struct paths paths = {0};
    *script = (struct bench_script){0};
    int rc = find_sources(path, &paths, err);
    size_t n_found = paths.count;
    draw(&paths, count, dice, script);
    if (rc == 0 && script->count == 0)
        rc =
            fail_invalid(err,
                         "none of the %zu source files in %s has %d lines of code in a row with %d "
                         "lines above and %d below" REMEDY "name a folder with longer files",
                         n_found, path, LINES_TYPED, LINES_ABOVE, LINES_BELOW);
    for (size_t i = 0; i < paths.count; i++)
        free(paths.items[i]);
    free(paths.items);
    return rc;
}

void bench_script_release(struct bench_script *script)
{
    for (size_t i = 0; i < script->count; i++) {
        struct bench_episode *episode = &script->episodes[i];
        for (size_t j = 0; j < episode->n_pauses; j++) {
            free(episode->pauses[j].above);
            free(episode->pauses[j].typed);
            free(episode->pauses[j].truth);
        }
        free(episode->pauses);
        free(episode->below);
    }
    free(script->episodes);
    *script = (struct bench_script){0};
}
