#include "webgui/dialects/content.h"

void content_add_line(struct buf *out, const char *text)
{
    if (out->len)
        buf_add_char(out, '\n');
    buf_add_str(out, text);
}

void content_add_omission(struct buf *out, const char *what)
{
    content_add_line(out, "");
    buf_printf(out, "[%s left out: this model reads only text]", what);
}

/* NULL for a block that holds no text of its own. */
static const char *text_of(const struct json *block)
{
    const struct json *source = json_get(block, "source");
    if (str_eq(json_str(source, "type", NULL), "text"))
        return json_str(source, "data", NULL);
    /* Only OpenAI's servers encrypt what one of Codex's agents tells another, as a Fernet token. */
    const char *sealed = json_str(block, "encrypted_content", NULL);
    if (sealed && str_eq(json_str(block, "type", NULL), "encrypted_content"))
        return str_starts_with(sealed, "gAAAAA") ? NULL : sealed;
    return json_str(block, "text", json_str(block, "refusal", NULL));
}

/* Anthropic's search results, and documents made of blocks. */
static const struct json *inner_blocks(const struct json *block)
{
    const struct json *inner = str_eq(json_str(block, "type", NULL), "search_result")
                                   ? json_get(block, "content")
                                   : json_get(json_get(block, "source"), "content");
    return json_type(inner) == JSON_ARRAY ? inner : NULL;
}

static void add_leaf(struct buf *out, const struct json *block)
{
    const char *type = json_str(block, "type", "");
    if (text_of(block))
        content_add_line(out, text_of(block));
    else if (strstr(type, "image"))
        content_add_omission(out, "image");
    else
        content_add_omission(out, strstr(type, "audio") ? "audio" : "attachment");
}

int content_add_block(struct buf *out, const struct json *block, struct err *err)
{
    const char *text = NULL;
    if (!text_of(block) && !json_str(block, "type", NULL))
        return fail_invalid(err, "each block must be an object with a \"type\"");
    if (json_read_str(block, "text", &text, err) < 0)
        return -1;
    if (!inner_blocks(block))
        add_leaf(out, block);
    JSON_EACH (inner, inner_blocks(block))
        add_leaf(out, inner);
    return 0;
}

int content_read(const struct json *object, const char *key, struct buf *out, struct err *err)
{
    const struct json *content = json_get(object, key);
    if (json_type(content) == JSON_STRING)
        content_add_line(out, json_as_str(content, ""));
    else if (content && json_type(content) != JSON_ARRAY)
        return fail_invalid(err, "\"%s\" must be a string or a list of text parts", key);
    JSON_EACH (block, content) {
        if (content_add_block(out, block, err) < 0)
            return fail_within(err, "\"%s\"", key);
    }
    return 0;
}

bool content_has_media(const struct json *blocks)
{
    JSON_EACH (block, json_type(blocks) == JSON_ARRAY ? blocks : NULL) {
        if (!text_of(block) && !inner_blocks(block))
            return true;
    }
    return false;
}
