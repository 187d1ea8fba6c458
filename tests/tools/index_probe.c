/* index_probe INDEX QUESTION: one look-up in an index, as JSON. The question is {"search"}, or
 * {"prefix", "suffix"?, "path"?, "without_file"?, "budget"?}. */
#include "lib/common/log.h"
#include "lib/index/lookup.h"

#include <stdio.h>

static int look_up(struct index *index, const struct json *question, struct json *answer,
                   struct passages *found, struct err *err)
{
    if (json_get(question, "search"))
        return index_search(index, json_str(question, "search", ""), 10, found, err);
    struct index_cursor cursor = {
        json_str(question, "path", NULL), json_str(question, "prefix", ""),
        json_str(question, "suffix", NULL), json_str(question, "without_file", NULL)};
    struct index_claim claim = index_recognise(index, &cursor);
    struct json *shown = json_set_object(answer, "claim");
    json_set_number(shown, "score", claim.score);
    json_set_str(shown, "path", claim.path);
    return index_retrieve(index, &cursor, (int)json_int(question, "budget", 512), found, err);
}

static void add_passages(struct json *answer, const struct passages *found)
{
    struct json *list = json_set_array(answer, "passages");
    int tokens = 0;
    for (size_t i = 0; i < found->count; i++) {
        const struct passage *passage = &found->items[i];
        json_push(list, passage_to_json(passage));
        tokens += passage_estimate_tokens(passage->path, strlen(passage->path)) +
                  passage_estimate_tokens(passage->text, strlen(passage->text));
    }
    json_set_int(answer, "tokens", tokens);
}

int main(int argc, char **argv)
{
    struct err err = {.message = "usage: index_probe INDEX QUESTION"};
    struct index *index = argc == 3 ? index_open(argv[1], &err) : NULL;
    struct json *question = index ? json_parse(argv[2], strlen(argv[2]), &err) : NULL;
    struct json *answer = json_new_object();
    struct passages found;
    if (!question || look_up(index, question, answer, &found, &err) < 0)
        die(EXIT_FAILURE, "%s", err.message);
    add_passages(answer, &found);
    struct buf text = {0};
    json_print(&text, answer);
    puts(buf_str(&text));
    buf_release(&text);
    passages_release(&found);
    json_free(answer);
    json_free(question);
    index_close(index);
    return EXIT_SUCCESS;
}
