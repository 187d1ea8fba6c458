/* JSON as text, for what a parsed value would lose: numbers as they were written, and values that
 * are not complete yet. */
#pragma once

#include "lib/common/json.h"
#include "lib/prompt/text.h"

/* The span without the JSON white space at its start. */
struct span json_text_skip_space(struct span text);
/* The length of the value at the start of the text, going by quotes and brackets alone; 0 if the
 * text ends first. */
size_t json_text_value_len(struct span text);
/* NULL unless the text is one JSON value by the letter of RFC 8259. */
struct json *json_text_parse(struct span text);
/* Takes the next member off the rest of a valid object; false at its end. */
bool json_text_next_member(struct span *rest, struct span *key, struct span *value);
/* The same for an array. */
bool json_text_next_item(struct span *rest, struct span *item);

/* Appends valid JSON as Python's json.dumps(ensure_ascii=False) writes it, which is what chat
 * models have learnt. An indent of 0 gives one line. */
void json_text_restyle(struct buf *out, struct span text, int indent);
void json_text_add_value(struct buf *out, const struct json *value);
/* Appends the inside of a JSON string. */
void json_text_escape(struct buf *out, struct span text);
void json_text_quote(struct buf *out, struct span text);
