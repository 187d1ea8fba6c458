#include "webgui/dialects/parts.h"

#include "lib/common/random.h"

static struct part *begin_part(struct parts *parts, enum part_kind kind)
{
    struct part *part = ARRAY_PUSH(parts->items, parts->count);
    part->kind = kind;
    return part;
}

static void begin_call(struct parts *parts, const struct result *result, const char *id_prefix)
{
    char digits[25];
    random_hex(digits, sizeof(digits));
    struct part *part = begin_part(parts, PART_CALL);
    part->call = parts->n_calls++;
    part->name = xstrdup(result->name);
    part->id = str_empty(result->call_id) ? xasprintf("%s%s", id_prefix, digits)
                                          : xstrdup(result->call_id);
}

void parts_add(struct parts *parts, const struct result *result, const char *id_prefix)
{
    enum part_kind kind = result->type == RESULT_CALL        ? PART_CALL
                          : result->type == RESULT_REASONING ? PART_REASONING
                                                             : PART_TEXT;
    if (kind == PART_CALL && result->name)
        begin_call(parts, result, id_prefix);
    if (str_empty(result->text))
        return;
    struct part *last = parts->count ? &parts->items[parts->count - 1] : NULL;
    if (last && last->kind == kind)
        buf_add_str(&last->text, result->text);
    else if (kind != PART_CALL)
        buf_add_str(&begin_part(parts, kind)->text, result->text);
}

void parts_release(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        buf_release(&parts->items[i].text);
        free(parts->items[i].id);
        free(parts->items[i].name);
    }
    free(parts->items);
    *parts = (struct parts){0};
}

bool parts_have_news(const struct parts *parts)
{
    const struct part *last = parts->count ? &parts->items[parts->count - 1] : NULL;
    return last && (!last->announced || *part_news(last));
}

void parts_mark_sent(struct parts *parts)
{
    for (size_t i = parts->n_settled; i < parts->count; i++) {
        parts->items[i].announced = true;
        parts->items[i].n_sent = parts->items[i].text.len;
        parts->n_settled = i;
    }
}

void parts_set_reasoning(const struct parts *parts, struct json *object, const char *key)
{
    struct buf text = {0};
    for (size_t i = parts->n_settled; i < parts->count; i++) {
        if (parts->items[i].kind == PART_REASONING)
            buf_add_str(&text, part_news(&parts->items[i]));
    }
    if (text.len)
        json_set_str(object, key, buf_str(&text));
    buf_release(&text);
}

const char *part_news(const struct part *part)
{
    return buf_str(&part->text) + part->n_sent;
}

struct json *part_arguments(const struct part *part)
{
    struct err ignored;
    struct json *arguments = json_parse(buf_str(&part->text), part->text.len, &ignored);
    if (json_type(arguments) == JSON_OBJECT)
        return arguments;
    json_free(arguments);
    return NULL;
}
