/* Look-ups in the index of a small source: {"search", "path", "prefix", "suffix", "budget"}. No
 * text is read as a query language, so none fails; and a retrieval keeps to its budget. */
#include "lib/corpus/corpus.h"
#include "lib/corpus/source.h"
#include "lib/index/lookup.h"
#include "sources/indexer.h"
#include "tests/fuzz/support/fuzz.h"

static const struct {
    const char *path, *language, *text;
} files[] = {
    {"net/dial.go", "go",
     "package net\n\ntype Dialer struct {\n\tTimeout int\n}\n\n"
     "func (d *Dialer) DialURL(address string) error {\n\treturn nil\n}\n"},
    {"shop/cart.py", "python",
     "from shop.urls import parse_url\n\nclass Cart(Base):\n    def total(self, rate):\n"
     "        return sum(item.price for item in self.items) * rate\n"},
    {"shop/urls.py", "python",
     "SCHEMES = ['é']\n\nclass Base:\n    items = []\n\ndef parse_url(text):\n    return text\n"},
};

static void write_corpus(struct err *err)
{
    struct corpus_writer writer;
    REQUIRE(corpus_writer_open(&writer, fuzz_file(SOURCE_CORPUS, "", 0), err) == 0);
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        struct corpus_file *file = ARRAY_PUSH(writer.corpus.files, writer.corpus.n_files);
        file->path = xstrdup(files[i].path);
        file->language = xstrdup(files[i].language);
        corpus_writer_add_text(&writer, file, files[i].text, strlen(files[i].text));
    }
    REQUIRE(corpus_writer_commit(&writer, err) == 0);
    corpus_writer_release(&writer);
}

static struct index *the_index(void)
{
    static struct index *index;
    if (index)
        return index;
    struct err err;
    struct index_state state;
    char *path = xasprintf("%s/" SOURCE_INDEX, fuzz_folder());
    write_corpus(&err);
    if (indexer_update(fuzz_folder(), NULL, &state, &err) < 0 || !(index = index_open(path, &err)))
        BUG("%s", err.message);
    free(path);
    return index;
}

/* Releases the passages, and returns their tokens. */
static int check_passages(struct passages *found, const char *without_file)
{
    int n_tokens = 0;
    for (size_t i = 0; i < found->count; i++) {
        const struct passage *passage = &found->items[i];
        require_text(passage->text, strlen(passage->text));
        REQUIRE(passage->first_line >= 1 && passage->last_line >= passage->first_line);
        REQUIRE(!str_eq(passage->path, without_file));
        n_tokens += passage_estimate_tokens(passage->text, strlen(passage->text));
    }
    passages_release(found);
    return n_tokens;
}

FUZZ_JSON_TARGET(input)
{
    struct err err;
    struct passages found = {0};
    if (index_search(the_index(), json_str(input, "search", ""), 2, &found, &err) < 0)
        BUG("%s", err.message);
    REQUIRE(found.count <= 2);
    check_passages(&found, NULL);

    struct index_cursor cursor = {
        .path = json_str(input, "path", NULL),
        .prefix = json_str(input, "prefix", ""),
        .suffix = json_str(input, "suffix", NULL),
        .without_file = json_str(input, "without_file", NULL),
    };
    int budget = (int)CLAMP(json_int(input, "budget", 256), 0, 4096);
    if (index_retrieve(the_index(), &cursor, budget, &found, &err) < 0)
        BUG("%s", err.message);
    REQUIRE(check_passages(&found, cursor.without_file) <= budget);
    REQUIRE(index_recognise(the_index(), &cursor).score >= 0);
}
