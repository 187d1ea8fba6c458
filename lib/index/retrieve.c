/* Spends a budget on a scene: first on lines around its best parallels, and then on an outline of
 * the definitions that are expected. */
#include "lib/common/language.h"
#include "lib/index/expect.h"

#define PATH_FRAME_TOKENS 4
#define LINE_FRAME_TOKENS 1 /* for models that read snippets as comments */
#define SIMILAR_SHARE 0.5
#define MIN_PARALLEL_SCORE 1.0
#define MIN_CHANCE_A_TOKEN 0.0003 /* below this, a definition only costs time */
#define LINES_BEFORE 2
#define LINES_AFTER 1
#define TOKENS_A_MORE_LINE 400 /* a larger budget buys longer excerpts, and not only more */
#define MAX_MORE_LINES 8

struct purse {
    struct passages *found;
    int tokens;
};

static int cost_of(struct span line)
{
    return passage_estimate_tokens(line.text, line.len) + 1 + (span_indent(line) > 0) +
           LINE_FRAME_TOKENS;
}

static int cost_of_path(const struct indexed_file *file)
{
    return passage_estimate_tokens(file->path, strlen(file->path)) + PATH_FRAME_TOKENS;
}

/* Whether the line is shown already, there or in another file. */
static bool is_shown(const struct passages *found, struct span line)
{
    for (size_t i = 0; i < found->count; i++) {
        struct span text = span_of(found->items[i].text);
        if (span_find(text, span_trim(line)) < text.len)
            return true;
    }
    return false;
}

/* NULL if none has that line. */
static struct passage *excerpt_at(const struct passages *found, const struct indexed_file *file,
                                  int number)
{
    for (size_t i = 0; i < found->count; i++) {
        struct passage *passage = &found->items[i];
        if (number >= passage->first_line && number <= passage->last_line &&
            str_eq(passage->path, file->path))
            return passage;
    }
    return NULL;
}

static bool is_free(const struct scene *scene, const struct passages *found,
                    const struct kindred_passage *passage, size_t line)
{
    int number = passage->code.lines[line].number;
    return scene_allows(scene, passage->stored.file, number) &&
           !excerpt_at(found, passage->stored.file, number);
}

/* With no path, a window that many files have a part of, such as a licence, may not have led to its
 * own file. So each file is looked at before it is quoted. */
static bool is_unnamed_copy(const struct scene *scene, const struct indexed_file *file,
                            int first_line, int last_line)
{
    if (!str_empty(scene->path))
        return false;
    if (place_is_mirrored(scene->index, &scene->window, file, first_line, last_line))
        return true;
    if (file == scene->place.file)
        return false;
    struct place place = place_in(scene->index, &scene->window, file, 0);
    return place.agreement > 0 &&
           (place_covers(&place, file, first_line) || place_covers(&place, file, last_line));
}

/* Returns what it cost, which is at most `most`. */
static int add_excerpt(const struct scene *scene, const struct parallel *parallel, size_t n_more,
                       int most, struct passages *found)
{
    const struct kindred_passage *passage = parallel->passage;
    const struct code_line *lines = passage->code.lines;
    size_t first = parallel->line, last = first;
    if (!is_free(scene, found, passage, first) || is_shown(found, lines[first].text))
        return 0;
    while (first > 0 && parallel->line - first < LINES_BEFORE + n_more &&
           is_free(scene, found, passage, first - 1))
        first--;
    while (last + 1 < passage->code.n_lines && last - parallel->line < LINES_AFTER + n_more &&
           is_free(scene, found, passage, last + 1))
        last++;
    int cost = cost_of_path(passage->stored.file);
    for (size_t i = first; i <= last; i++)
        cost += cost_of(lines[i].text);
    if (cost > most ||
        is_unnamed_copy(scene, passage->stored.file, lines[first].number, lines[last].number))
        return 0;
    const char *start = lines[first].text.text, *end = lines[last].text.text + lines[last].text.len;
    *ARRAY_PUSH(found->items, found->count) =
        (struct passage){xstrdup(passage->stored.file->path),
                         xasprintf("%.*s\n", (int)(end - start), start),
                         lines[first].number,
                         lines[last].number,
                         PASSAGE_SIMILAR,
                         xstrdup(""),
                         parallel->score};
    return cost;
}

static void add_excerpts(const struct scene *scene, struct purse *purse)
{
    size_t n_more = MIN(purse->tokens / TOKENS_A_MORE_LINE, MAX_MORE_LINES);
    int left = (int)(purse->tokens * SIMILAR_SHARE);
    for (size_t i = 0; i < scene->n_parallels && scene->parallels[i].score >= MIN_PARALLEL_SCORE;
         i++) {
        int cost = add_excerpt(scene, &scene->parallels[i], n_more, left, purse->found);
        left -= cost;
        purse->tokens -= cost;
    }
}

/* The definitions chosen so far. */
struct outline {
    const struct definition **items;
    size_t count;
};

/* A member that is indented under its type is shown under that type's name. */
static bool needs_owner_line(const struct definition *definition, const struct definition *other)
{
    bool follows_owner = other && other->file == definition->file &&
                         str_eq(other->is_member ? other->owner : other->name, definition->owner);
    return definition->is_member && span_indent(span_of(definition->head)) > 0 && !follows_owner;
}

static char *owner_line(const struct definition *member)
{
    return language_owner_line(member->file->language, member->owner);
}

static int cost_in_outline(const struct outline *outline, const struct definition *definition)
{
    bool needs_path = true, needs_owner = needs_owner_line(definition, NULL);
    for (size_t i = 0; i < outline->count; i++) {
        const struct definition *other = outline->items[i];
        needs_path &= other->file != definition->file;
        needs_owner &= needs_owner_line(definition, other);
    }
    char *owner = needs_owner ? owner_line(definition) : NULL;
    int cost = cost_of(span_of(definition->head)) + (owner ? cost_of(span_of(owner)) : 0) +
               (needs_path ? cost_of_path(definition->file) : 0);
    free(owner);
    return cost;
}

/* Each time, the one that is likeliest for its price. NULL when no more fits. */
static struct expected_definition *next_bargain(const struct expectation *expectation,
                                                const struct outline *outline, int tokens)
{
    struct expected_definition *best = NULL;
    double best_value = MIN_CHANCE_A_TOKEN;
    for (size_t i = 0; i < expectation->count; i++) {
        struct expected_definition *item = &expectation->items[i];
        if (item->chance / PATH_FRAME_TOKENS <= best_value)
            continue;
        int cost = cost_in_outline(outline, &item->definition);
        if (cost <= tokens && item->chance / cost > best_value) {
            best = item;
            best_value = item->chance / cost;
        }
    }
    return best;
}

static int compare_places(const void *a, const void *b)
{
    const struct definition *x = *(const struct definition *const *)a;
    const struct definition *y = *(const struct definition *const *)b;
    return x->line != y->line ? x->line - y->line : strcmp(x->name, y->name);
}

/* `items` are of one file. */
static struct passage outline_passage(const struct definition **items, size_t count, double score)
{
    qsort(items, count, sizeof *items, compare_places);
    struct buf text = {0}, names = {0};
    for (size_t i = 0; i < count; i++) {
        const struct definition *previous = i > 0 ? items[i - 1] : NULL;
        char *owner = needs_owner_line(items[i], previous) ? owner_line(items[i]) : NULL;
        if (owner)
            buf_printf(&text, "%s\n", owner);
        if (!previous || previous->line != items[i]->line)
            buf_printf(&text, "%s\n", items[i]->head);
        buf_printf(&names, "%s%s", previous ? " " : "", items[i]->name);
        free(owner);
    }
    return (struct passage){xstrdup(items[0]->file->path),
                            buf_detach(&text),
                            items[0]->line,
                            items[count - 1]->line,
                            PASSAGE_DEFINITION,
                            buf_detach(&names),
                            score};
}

/* One passage for each file, in the order in which they were first chosen. */
static void add_outline(struct outline *outline, struct passages *found)
{
    const struct definition **of_file = xcalloc(outline->count + 1, sizeof *of_file);
    for (size_t first = 0; first < outline->count; first++) {
        size_t count = 0;
        const struct indexed_file *file =
            outline->items[first] ? outline->items[first]->file : NULL;
        for (size_t i = first; file && i < outline->count; i++) {
            if (outline->items[i] && outline->items[i]->file == file) {
                of_file[count++] = outline->items[i];
                outline->items[i] = NULL;
            }
        }
        if (count > 0)
            *ARRAY_PUSH(found->items, found->count) =
                outline_passage(of_file, count, 1.0 / (double)(first + 1));
    }
    free(of_file);
}

/* An excerpt that shows a definition's line is said to define it, and the outline leaves it out. */
static void credit_excerpts(struct expectation *expectation, struct passages *found)
{
    for (size_t i = 0; i < expectation->count; i++) {
        const struct definition *definition = &expectation->items[i].definition;
        struct passage *excerpt = excerpt_at(found, definition->file, definition->line);
        if (!excerpt)
            continue;
        char *names =
            xasprintf("%s%s%s", excerpt->names, *excerpt->names ? " " : "", definition->name);
        free(excerpt->names);
        excerpt->names = names;
        expectation->items[i].chance = 0;
    }
}

static void add_definitions(const struct scene *scene, struct purse *purse)
{
    struct expectation expectation = expectation_of(scene);
    struct outline outline = {0};
    credit_excerpts(&expectation, purse->found);
    for (struct expected_definition *item;
         (item = next_bargain(&expectation, &outline, purse->tokens));) {
        purse->tokens -= cost_in_outline(&outline, &item->definition);
        *ARRAY_PUSH(outline.items, outline.count) = &item->definition;
        item->chance = 0;
    }
    add_outline(&outline, purse->found);
    free(outline.items);
    expectation_release(&expectation);
}

int index_retrieve(struct index *index, const struct index_cursor *cursor, int budget_tokens,
                   struct passages *found, struct err *err)
{
    *found = (struct passages){0};
    struct purse purse = {found, MAX(budget_tokens, 0)};
    struct scene *scene = scene_new(index, cursor);
    scene_find_parallels(scene);
    add_excerpts(scene, &purse);
    add_definitions(scene, &purse);
    scene_free(scene);
    return tables_check(index, found, err);
}
