#include "webgui/retrieval/passage_cache.h"

#include <ctype.h>

#include "lib/prompt/fill.h"
#include "webgui/typing/anchor.h"

/* Fewer letters than this do not yet say which name is meant. */
#define MIN_BEGUN_BYTES 3
/* Passages leave out the window that was sent, and plugins' windows reach further than this. */
#define MAX_DRIFT_LINES 8
#define MAX_NEW_BYTES 1024
#define MIN_SHARED_BYTES 64

/* Plugins differ on whether they send a bare indentation, and a backspace rewrites nothing. */
static bool is_rewritten(const struct note *note, struct span typed)
{
    struct span then = span_trim(span_of(note->line)), now = span_trim(typed);
    return span_common_len(then, now) < MIN(then.len, now.len);
}

static struct cached cached_of(const struct note *note, enum cache_standing standing,
                               struct span typed, size_t lines_moved)
{
    struct json *passages = json_parse(note->passages, strlen(note->passages), &(struct err){0});
    return (struct cached){standing, passages, span_copy(typed), note->drift + lines_moved};
}

/* The cursor is a few lines from the note's, above or below, in the same text. */
static struct cached recall_nearby(const struct note *note, struct span before)
{
    struct span old = span_of(note->before);
    struct window_match match;
    if (!window_match(old, note->window, before, &match) || match.len < MIN_SHARED_BYTES)
        return (struct cached){0};
    size_t parting = match.new_start + match.len;
    struct span typed = span_from(before, parting - span_last_line(span_head(before, parting)).len);
    size_t lines_moved = MAX(window_size_of(typed).n_lines,
                             window_size_of(span_from(old, match.old_start + match.len)).n_lines);
    if (note->drift + lines_moved > MAX_DRIFT_LINES || typed.len > MAX_NEW_BYTES)
        return (struct cached){0};
    return cached_of(note, CACHED_NEARBY, typed, lines_moved);
}

struct cached passage_cache_recall(struct memory *places, struct cache_key key,
                                   const struct fill *fill, int64_t now_ms, int64_t pause_ms)
{
    struct span typed, closers;
    for (struct note *note = NULL; (note = memory_next(places, note, key.owner, key.subject));) {
        if (!anchor_follow(note, fill, &typed, &closers))
            continue;
        enum cache_standing standing = is_rewritten(note, typed)            ? CACHED_REWRITTEN
                                       : now_ms - note->used_ms >= pause_ms ? CACHED_NEARBY
                                                                            : CACHED_STILL;
        memory_touch(places, note, now_ms);
        return cached_of(note, standing, typed, window_size_of(typed).n_lines);
    }
    /* Only the last place's prompt is likely to be cached still. */
    const struct note *latest = memory_next(places, NULL, key.owner, key.subject);
    return latest ? recall_nearby(latest, span_of(fill->prefix)) : (struct cached){0};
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

static bool gives_way(const struct cached *cached, const struct json *fresh)
{
    if (!json_first(cached->passages) || cached->drift > MAX_DRIFT_LINES)
        return true;
    JSON_EACH (passage, fresh) {
        JSON_EACH (item, json_get(passage, "names")) {
            const char *name = json_as_str(item, "");
            bool is_wanted = cached->standing == CACHED_REWRITTEN || is_typed(name, cached->typed);
            if (is_wanted && !defines(cached->passages, name))
                return true;
        }
    }
    return false;
}

void cached_release(struct cached *cached)
{
    json_free(cached->passages);
    free(cached->typed);
    *cached = (struct cached){0};
}

struct note *passage_cache_note(struct cache_key key, const struct fill *fill)
{
    struct span before = span_of(fill->prefix), line = fill_anchor_line(before);
    struct note *note = note_new(key.owner, key.subject, span_head(before, before.len - line.len),
                                 span_of(fill->suffix));
    note->window = window_size_of(before);
    note->line = span_copy(line);
    return note;
}

const struct json *passage_cache_keep(struct memory *places, struct note *note,
                                      const struct cached *cached, const struct json *fresh,
                                      int64_t now_ms)
{
    const struct json *passages = gives_way(cached, fresh) ? fresh : cached->passages;
    if (passages != fresh) {
        note->drift = cached->drift;
        /* They were not chosen for this line, so mending a slip in it must not cost them. */
        if (cached->standing == CACHED_NEARBY)
            note->line[0] = '\0';
    }
    struct buf text = {0};
    json_print(&text, passages);
    note->passages = buf_detach(&text);
    memory_add(places, note, now_ms);
    return passages;
}

void passage_cache_answered(struct memory *places, struct cache_key key, int64_t now_ms)
{
    struct note *latest = memory_next(places, NULL, key.owner, key.subject);
    if (latest)
        memory_touch(places, latest, now_ms);
}
