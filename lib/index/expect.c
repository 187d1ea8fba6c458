#include "lib/index/expect.h"

#include "lib/index/odds.h"
#include "lib/index/owners.h"

#include <math.h>

#define MAX_NAMES_TRIED 180
#define MAX_NAMESAKES 12
#define MAX_MEMBERS 80
#define MAX_COMPLETIONS 60
#define MIN_BEGUN_BYTES 2

/* The chance of a name that nothing else speaks for. */
#define MEMBER_CHANCE 0.3
#define COMPLETION_CHANCE 0.1
/* Factors of a name's chance. */
#define BEGUN_FACTOR 30
#define MEMBER_WANTED_FACTOR 3
#define LOCAL_FACTOR 0.1
/* Factors of how well a definition fits a use. */
#define OWNER_FACTOR 6
#define OWNER_SEEN_FACTOR 1.5
#define IMPORTED_FACTOR 3.0
#define SAME_FOLDER_FACTOR 1.1
#define WRONG_FORM_FACTOR 0.025
#define OTHER_MODULE_FACTOR 0.3
#define AMBIGUITY_POWER 0.5
#define OTHER_PACKAGE_FACTOR 0.1
#define TEST_ONLY_FACTOR 0.1
#define OTHER_LANGUAGE_FACTOR 0.1

struct guess {
    const struct scene *scene;
    struct likely_names names;
    struct owners owners; /* of the qualifier at the cursor */
    int64_t folder;
    const char *language; /* NULL if unknown */
    bool may_be_test;
    struct expectation expectation;
};

static bool has_implicit_receiver(const char *language)
{
    static const char *const languages[] = {"java", "cpp", "csharp", "ruby"};
    return str_index(languages, ARRAY_LEN(languages), language) >= 0;
}

/* What such a file defines is seldom used outside tests. */
static bool is_test_path(const char *path)
{
    return strstr(path, "_test.") || strstr(path, ".test.") || strstr(path, ".spec.") ||
           strstr(path, "/test_") || strstr(path, "/tests/") || str_starts_with(path, "tests/");
}

static bool are_kin(const char *language, const char *other)
{
    static const char *const families[] = {" c cpp cuda ", " javascript typescript vue svelte ",
                                           " python cython "};
    bool are = !language || str_eq(language, other);
    for (size_t i = 0; !are && i < ARRAY_LEN(families); i++) {
        const char *a = strstr(families[i], language), *b = strstr(families[i], other);
        are = a && b && a[-1] == ' ' && b[-1] == ' ' && a[strlen(language)] == ' ' &&
              b[strlen(other)] == ' ';
    }
    return are;
}

/* A member is written after a mark, and anything else bare or after its module's name. */
static double chance_of_form(const struct guess *guess, const struct likely_name *name,
                             const struct definition *definition)
{
    const struct indexed_file *file = definition->file;
    bool is_owner_named = span_eq(name->qualifier, span_of(definition->owner));
    bool is_in_reach = owners_include(&guess->owners, definition->owner);
    double as_member = name->as_member, as_bare = name->as_bare;
    if (is_owner_named || is_in_reach)
        as_member *= OWNER_FACTOR;
    else if (!definition->is_member)
        as_member *= OTHER_MODULE_FACTOR;
    if (guess->scene->window.wants_member)
        as_member *= MEMBER_WANTED_FACTOR;
    if (name->is_local)
        as_bare *= LOCAL_FACTOR;
    if (is_in_reach && !guess->scene->window.wants_member)
        as_bare *= OWNER_FACTOR; /* a key of a literal */
    else if (definition->is_member && !has_implicit_receiver(file->language))
        as_bare *= WRONG_FORM_FACTOR;
    else if (str_eq(file->language, "go") && guess->folder && file->folder != guess->folder)
        as_bare *= OTHER_PACKAGE_FACTOR;
    return as_member + as_bare;
}

static bool is_imported(const struct guess *guess, struct span module)
{
    const struct likely_name *name = likely_names_find(&guess->names, module);
    return name && name->is_imported;
}

/* Whether a line that imports names the file, or its folder. */
static bool imports_from(const struct guess *guess, const struct indexed_file *file)
{
    struct span path = span_of(file->path);
    const char *slash = strrchr(file->path, '/'), *name = slash ? slash + 1 : file->path;
    return is_imported(guess, (struct span){name, strcspn(name, ".")}) ||
           (slash && is_imported(guess, words_last_name(span_head(path, slash - file->path))));
}

static double chance_of(const struct guess *guess, const struct likely_name *name,
                        const struct definition *definition)
{
    if (!scene_allows(guess->scene, definition->file, definition->line))
        return 0;
    const struct likely_name *owner = likely_names_find(&guess->names, span_of(definition->owner));
    struct span begun = guess->scene->window.begun;
    bool is_for_tests = is_test_path(definition->file->path) && !guess->may_be_test;
    return chance_of_form(guess, name, definition) * (is_for_tests ? TEST_ONLY_FACTOR : 1) *
           (owner && owner->in_window > 0 ? OWNER_SEEN_FACTOR : 1) *
           (imports_from(guess, definition->file) ? IMPORTED_FACTOR : 1) *
           (definition->file->folder == guess->folder ? SAME_FOLDER_FACTOR : 1) *
           (are_kin(guess->language, definition->file->language) ? 1 : OTHER_LANGUAGE_FACTOR) *
           (begun.len > 0 && span_starts_with(name->text, begun) ? BEGUN_FACTOR : 1);
}

/* Takes the definition. Of those with one name, the likeliest stays. */
static void offer(struct expectation *expectation, struct definition *definition, double chance)
{
    struct expected_definition *item = expectation->items,
                               *end = item ? item + expectation->count : NULL;
    while (item != end && strcmp(item->definition.name, definition->name) != 0)
        item++;
    if (chance <= 0 || (item != end && item->chance >= chance))
        return;
    if (item == end)
        item = ARRAY_PUSH(expectation->items, expectation->count);
    definition_release(&item->definition);
    *item = (struct expected_definition){*definition, chance};
    *definition = (struct definition){0};
}

/* The more things have a name, the less likely is any one of them to be meant. */
static void offer_name(struct guess *guess, const struct likely_name *name)
{
    struct definitions found = {0};
    tables_add_definitions(guess->scene->index, BY_NAME, name->text, guess->folder, MAX_NAMESAKES,
                           &found);
    double n_namesakes = 0;
    for (size_t i = 0; i < found.count; i++)
        n_namesakes += found.items[i].file != guess->scene->without;
    for (size_t i = 0; i < found.count; i++)
        offer(&guess->expectation, &found.items[i],
              chance_of(guess, name, &found.items[i]) / pow(MAX(n_namesakes, 1), AMBIGUITY_POWER));
    definitions_release(&found);
}

/* Names that may be new to the scene, each with at least the chance `least`. */
static void offer_all(struct guess *guess, enum definition_key key, struct span text, size_t most,
                      double least)
{
    struct definitions found = {0};
    tables_add_definitions(guess->scene->index, key, text, guess->folder, most, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct span spelling = span_of(found.items[i].name);
        const struct likely_name *known = likely_names_find(&guess->names, spelling);
        struct likely_name name = known ? *known : (struct likely_name){.text = spelling};
        *(guess->scene->window.wants_member ? &name.as_member : &name.as_bare) += least;
        offer(&guess->expectation, &found.items[i], chance_of(guess, &name, &found.items[i]));
    }
    definitions_release(&found);
}

static int compare_names(const void *a, const void *b)
{
    const struct likely_name *x = a, *y = b;
    double difference = x->as_member + x->as_bare - y->as_member - y->as_bare;
    return difference != 0 ? (difference > 0 ? -1 : 1) : (x->hash > y->hash) - (x->hash < y->hash);
}

static void offer_likeliest_names(struct guess *guess)
{
    if (guess->names.count == 0)
        return;
    size_t count = guess->names.count;
    struct likely_name *sorted = xmemdup(guess->names.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_names);
    struct span begun = guess->scene->window.begun;
    for (size_t i = 0, n_begun = 0; i < count; i++) {
        bool is_begun =
            begun.len > 0 && span_starts_with(sorted[i].text, begun) && n_begun++ < MAX_COMPLETIONS;
        if (sorted[i].text.len > 1 && (i < MAX_NAMES_TRIED || is_begun))
            offer_name(guess, &sorted[i]);
    }
    free(sorted);
}

static int compare_expected(const void *a, const void *b)
{
    const struct expected_definition *x = a, *y = b;
    if (x->chance != y->chance)
        return x->chance > y->chance ? -1 : 1;
    return strcmp(x->definition.name, y->definition.name);
}

struct expectation expectation_of(const struct scene *scene)
{
    const struct window *window = &scene->window;
    const struct indexed_file *near = scene->place.near;
    const struct indexed_file *like = scene->place.file   ? scene->place.file
                                      : scene->n_passages ? scene->passages[0].stored.file
                                                          : NULL;
    struct guess guess = {scene, likely_names_of(scene), owners_of(scene, window->qualifier),
                          near ? near->folder : 0, .language = like ? like->language : NULL};
    const char *path = scene->place.file ? scene->place.file->path : scene->path;
    guess.may_be_test = !path || is_test_path(path);
    offer_likeliest_names(&guess);
    for (size_t i = 0; i < guess.owners.count; i++)
        offer_all(&guess, BY_OWNER, span_of(guess.owners.names[i]), MAX_MEMBERS,
                  MEMBER_CHANCE / (double)(i + 1));
    if (window->begun.len >= MIN_BEGUN_BYTES)
        offer_all(&guess, BY_NAME_START, window->begun, MAX_COMPLETIONS, COMPLETION_CHANCE);
    odds_weigh(window, &guess.names, &guess.expectation);
    likely_names_release(&guess.names);
    if (guess.expectation.count > 0)
        qsort(guess.expectation.items, guess.expectation.count, sizeof *guess.expectation.items,
              compare_expected);
    return guess.expectation;
}

void expectation_release(struct expectation *expectation)
{
    for (size_t i = 0; i < expectation->count; i++)
        definition_release(&expectation->items[i].definition);
    free(expectation->items);
    *expectation = (struct expectation){0};
}
