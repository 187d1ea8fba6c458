#include "webgui/retrieval/held.h"

#include <ctype.h>

#include "webgui/typing/anchor.h"

/* Fewer letters than this do not yet say which name is meant. */
#define MIN_BEGUN_BYTES 3

/* Plugins differ on whether they send a bare indentation, and a backspace rewrites nothing. */
static bool is_rewritten(const struct note *note, struct span typed)
{
    struct span then = span_trim(span_of(note->line)), now = span_trim(typed);
    return span_common_len(then, now) < MIN(then.len, now.len);
}

struct held held_recall(struct memory *places, struct held_key key, const struct fill *fill,
                        int64_t now_ms, int64_t pause_ms)
{
    struct span typed, closers;
    for (struct note *note = NULL; (note = memory_next(places, note, key.owner, key.subject));) {
        if (!anchor_follow(note, fill, &typed, &closers))
            continue;
        struct err ignored;
        struct held held = {HELD_STILL,
                            json_parse(note->passages, strlen(note->passages), &ignored),
                            span_copy(typed)};
        if (is_rewritten(note, typed))
            held.standing = HELD_REWRITTEN;
        else if (now_ms - note->used_ms >= pause_ms)
            held.standing = HELD_PAUSED;
        memory_touch(places, note, now_ms);
        return held;
    }
    return (struct held){0};
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

/* Whether the name is a word of the text, or the text ends with its start. */
static bool is_typed(const char *name, const char *typed)
{
    for (size_t len; *typed; typed += MAX(len, 1)) {
        for (len = 0; is_word_byte(typed[len]);)
            len++;
        if (len > 0 && strncmp(name, typed, len) == 0 &&
            (!name[len] || (!typed[len] && len >= MIN_BEGUN_BYTES)))
            return true;
    }
    return false;
}

static bool defines(const struct json *passages, const char *name)
{
    JSON_EACH (passage, passages)
        JSON_EACH (defined, json_get(passage, "names"))
            if (str_eq(json_as_str(defined, ""), name))
                return true;
    return false;
}

bool held_gives_way(const struct held *held, const struct json *fresh)
{
    if (!json_first(held->passages))
        return true;
    JSON_EACH (passage, fresh) {
        JSON_EACH (item, json_get(passage, "names")) {
            const char *name = json_as_str(item, "");
            bool is_wanted = held->standing == HELD_REWRITTEN || is_typed(name, held->typed);
            if (is_wanted && !defines(held->passages, name))
                return true;
        }
    }
    return false;
}

void held_release(struct held *held)
{
    json_free(held->passages);
    free(held->typed);
    *held = (struct held){0};
}

struct note *held_note(struct held_key key, const struct fill *fill)
{
    struct span before = span_of(fill->prefix), line = anchor_line(before);
    struct note *note = note_new(key.owner, key.subject, span_head(before, before.len - line.len),
                                 span_of(fill->suffix));
    note->window = window_size_of(before);
    note->line = span_copy(line);
    return note;
}

void held_keep(struct memory *places, struct note *note, const struct json *passages,
               int64_t now_ms)
{
    struct buf text = {0};
    json_print(&text, passages);
    note->passages = buf_detach(&text);
    memory_add(places, note, now_ms);
}

void held_answered(struct memory *places, struct held_key key, int64_t now_ms)
{
    struct note *latest = memory_next(places, NULL, key.owner, key.subject);
    if (latest)
        memory_touch(places, latest, now_ms);
}
