/* A scan's file, with any manifest, or with any bytes if the input is not JSON. */
#include "lib/corpus/corpus.h"
#include "tests/fuzz/support/fuzz.h"

static const char *write_corpus(const char *data, size_t len)
{
    static const char texts[] = "first\n\0second\n";
    struct buf file = {0};
    buf_add(&file, texts, sizeof texts);
    buf_add(&file, data, len);
    if (len > 0 && *data == '{')
        buf_printf(&file, "%016zx", sizeof texts);
    const char *path = fuzz_file("corpus", file.data, file.len);
    buf_release(&file);
    return path;
}

FUZZ_MUTATES_JSON
FUZZ_TARGET(data, len)
{
    struct err err = {0};
    struct corpus corpus;
    if (corpus_open(write_corpus(data, len), &corpus, &err) < 0) {
        require_explained(&err);
        return;
    }
    for (size_t i = 0; i < corpus.n_files; i++) {
        const struct corpus_file *file = &corpus.files[i];
        const char *text = corpus_text(&corpus, file);
        REQUIRE(file->path && (file->verdict != CORPUS_ACCEPTED ||
                               (text >= corpus.map && file->text_bytes >= 0 &&
                                text + file->text_bytes < corpus.map + corpus.map_bytes &&
                                text[file->text_bytes] == '\0')));
        json_free(corpus_file_to_json(file));
    }
    json_free(corpus_summary(&corpus));
    corpus_release(&corpus);
}
