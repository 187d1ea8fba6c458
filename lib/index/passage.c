#include "lib/index/passage.h"

#include "lib/index/words.h"

#define LETTERS_A_TOKEN 7

void passage_release(struct passage *passage)
{
    free(passage->path);
    free(passage->text);
    free(passage->names);
    *passage = (struct passage){0};
}

void passages_release(struct passages *passages)
{
    for (size_t i = 0; i < passages->count; i++)
        passage_release(&passages->items[i]);
    free(passages->items);
    *passages = (struct passages){0};
}

static int compare_passages(const void *a, const void *b)
{
    const struct passage *x = a, *y = b;
    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    if (x->origin != y->origin)
        return x->origin < y->origin ? -1 : 1;
    int order = strcmp(x->path, y->path);
    return order ? order : x->first_line - y->first_line;
}

void passages_keep_best(struct passages *passages, size_t limit)
{
    if (passages->count > 0)
        qsort(passages->items, passages->count, sizeof *passages->items, compare_passages);
    while (passages->count > limit)
        passage_release(&passages->items[--passages->count]);
}

void passages_take(struct passages *passages, struct passages *more)
{
    for (size_t i = 0; i < more->count; i++)
        *ARRAY_PUSH(passages->items, passages->count) = more->items[i];
    free(more->items);
    *more = (struct passages){0};
}

const char *passage_reason_name(enum passage_reason reason)
{
    static const char *const names[] = {[PASSAGE_MATCH] = "match",
                                        [PASSAGE_DEFINITION] = "definition",
                                        [PASSAGE_SIMILAR] = "similar"};
    return names[reason];
}

struct json *passage_to_json(const struct passage *passage)
{
    struct json *json = json_new_object();
    json_set_str(json, "path", passage->path);
    json_set_int(json, "first_line", passage->first_line);
    json_set_int(json, "last_line", passage->last_line);
    json_set_str(json, "reason", passage_reason_name(passage->reason));
    struct json *names = json_set_array(json, "names");
    for (const char *name = passage->names; !str_empty(name); name += strspn(name, " ")) {
        size_t len = strcspn(name, " ");
        json_push(names, json_new_strn(name, len));
        name += len;
    }
    json_set_str(json, "text", passage->text);
    if (passage->file_lines)
        json_set_int(json, "file_lines", passage->file_lines);
    return json;
}

static int name_tokens(struct span name)
{
    size_t count = 0;
    for (size_t i = 0; i < name.len; i++)
        count += (unsigned char)name.text[i] >= 0xC0;
    for (struct span part; (part = words_next_part(&name)).len > 0;)
        count += 1 + part.len / LETTERS_A_TOKEN;
    return (int)MAX(count, 1);
}

/* A part of a name is a token, and so are a line's end, its indentation and every two marks. */
int passage_estimate_tokens(const char *text, size_t len)
{
    int count = 0;
    for (size_t at = 0, end; at < len; at = end) {
        end = at + 1;
        if (words_is_name_byte(text[at])) {
            while (end < len && words_is_name_byte(text[end]))
                end++;
            count += name_tokens((struct span){text + at, end - at});
        } else if (text[at] == '\n') {
            count += 1 + (end < len && (text[end] == ' ' || text[end] == '\t'));
        } else if (text[at] != ' ' && text[at] != '\t') {
            end += end < len && text[end] > ' ' && !words_is_name_byte(text[end]);
            count++;
        }
    }
    return count;
}
