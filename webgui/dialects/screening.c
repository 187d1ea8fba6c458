#include "webgui/dialects/screening.h"

#include <ctype.h>

#include "lib/prompt/fim_family.h"
#include "lib/prompt/text.h"
#include "webgui/sources/exclusions.h"

#define WITHHELD "[Withheld: an admin has excluded this file, so the model is not shown it.]"
/* No plugin names more in one prompt, and each costs a pass over the list. */
#define MAX_NAMED_FILES (4 * TASK_MAX_SNIPPETS)

/* What stands before a path, beside the families' file markers: in Continue's prompts for
 * Codestral, in next-edit prompts, and in their histories of edits. */
static const char *const other_markers[] = {
    "+++++ ", "<|context_file|>", "### User Excerpt:\n\n```", "User edited \"", "\n--- a/",
};

static bool is_excluded(const struct json *exclusions, struct span path)
{
    return exclusions_match_sent(exclusions, path.text, path.len);
}

static bool take_start(struct span *text, const char *start)
{
    bool starts = span_starts_with(*text, span_of(start));
    *text = span_from(*text, starts ? strlen(start) : 0);
    return starts;
}

static void replace_text(char **text, struct buf *with)
{
    free(*text);
    *text = buf_detach(with);
}

/* Prompts that a plugin lays out. */

/* Where the text at the cursor begins: after the first prefix marker of any family, or else NULL.
 */
static const char *after_prefix_marker(struct span text)
{
    const struct fim_family *family;
    for (size_t i = 0; (family = fim_family_at(i)); i++) {
        struct span marker = span_trim(span_of(family->prefix));
        size_t at = span_find(text, marker);
        if (at < text.len)
            return text.text + at + marker.len;
    }
    return NULL;
}

/* StarCoder's last path follows its prefix marker. Sweep's have a version before them, and ".diff"
 * or line numbers after. A line with a tag in it is a file's own text. */
static bool section_is_excluded(const struct json *exclusions, struct span section)
{
    struct span name = span_trim(span_first_line(section));
    const char *after_marker = after_prefix_marker(name);
    name = span_from(name, after_marker ? after_marker - name.text : 0);
    if (span_holds(name, "<"))
        return false;
    if (is_excluded(exclusions, name))
        return true;
    if (!take_start(&name, "original/") && !take_start(&name, "current/"))
        take_start(&name, "updated/");
    name.len = MIN(span_find(name, span_of(":")), span_find(name, span_of("\"")));
    name.len -= span_ends_with(name, span_of(".diff")) ? strlen(".diff") : 0;
    return is_excluded(exclusions, name);
}

/* The file being completed is the last, or the one with the prefix marker. */
static bool screen_sections(const struct json *exclusions, const char *marker, bool opens_bare,
                            char **prompt)
{
    if (!marker || !strstr(*prompt, marker))
        return true;
    struct buf kept = {0};
    struct span rest = span_of(*prompt);
    bool may_run = true;
    for (int n = 0; may_run && rest.len > 0; n++) {
        struct span whole = rest;
        bool is_named = take_start(&rest, marker) || opens_bare;
        struct span section = span_head(rest, span_find(rest, span_of(marker)));
        rest = span_from(rest, section.len);
        if (n < MAX_NAMED_FILES && !(is_named && section_is_excluded(exclusions, section)))
            buf_add(&kept, whole.text, whole.len - rest.len);
        else
            may_run = n < MAX_NAMED_FILES && rest.len > 0 && !after_prefix_marker(section);
    }
    replace_text(prompt, &kept);
    return may_run;
}

/* The words of a comment that starts at the line's start, or a NULL text for any other line. */
static struct span comment_of(struct span line)
{
    size_t len = 0;
    while (len < line.len && ispunct((unsigned char)line.text[len]))
        len++;
    bool is_comment = len > 0 && (len == line.len || isspace((unsigned char)line.text[len]));
    return is_comment ? span_trim(span_from(line, len)) : (struct span){0};
}

static bool is_lone_path(struct span words)
{
    return !span_holds(words, " ") && (span_holds(words, ".") || span_holds(words, "/") ||
                                       span_starts_with(words, span_of("id_")));
}

/* Continue's way with most models: comments above the prefix, in which each snippet follows "Path:
 * NAME", and then a line holds the path of the file being completed. Nothing sets that line apart
 * from the last snippet or the file's own comments, so any line there that is a path may be it.
 * Gives where the comments end, or NULL if the file is excluded. */
static const char *end_of_comments(const struct json *exclusions, const char *start)
{
    struct span rest = span_of(start), words = comment_of(span_first_line(rest)), snippet = {0};
    bool is_barred = words.text && is_lone_path(words) && is_excluded(exclusions, words);
    for (int n = 0; (words = comment_of(span_first_line(rest))).text; span_next_line(&rest)) {
        if (take_start(&words, "Path: ")) {
            snippet = words;
            is_barred = ++n > MAX_NAMED_FILES;
        } else if (snippet.text && is_lone_path(words)) {
            bool lists_paths = span_ends_with(snippet, span_of("ignore"));
            is_barred = (is_barred && !lists_paths) || is_excluded(exclusions, words);
        }
    }
    return is_barred ? NULL : snippet.text ? rest.text : start;
}

static bool screen_comments(const struct json *exclusions, char **prompt, bool is_raw)
{
    const char *start = is_raw ? after_prefix_marker(span_of(*prompt)) : NULL;
    start = start ? start : *prompt;
    start += strspn(start, " \r\n");
    const char *end = end_of_comments(exclusions, start);
    if (!end || end == start)
        return end;
    struct buf kept = {0};
    bool is_dropping = false;
    buf_add(&kept, *prompt, start - *prompt);
    for (struct span rest = {start, end - start}; rest.len > 0;) {
        const char *line = rest.text;
        struct span words = comment_of(span_next_line(&rest));
        if (take_start(&words, "Path: "))
            is_dropping = is_excluded(exclusions, words);
        if (!is_dropping)
            buf_add(&kept, line, rest.text - line);
    }
    buf_add_str(&kept, end);
    replace_text(prompt, &kept);
    return true;
}

static bool screen_prompt(const struct json *exclusions, char **prompt, bool is_raw)
{
    const struct fim_family *family;
    bool may_run = true;
    for (size_t i = 0; may_run && (family = fim_family_at(i)); i++)
        may_run = screen_sections(exclusions, family->file_marker,
                                  family->repository == FIM_REPOSITORY_GEMMA, prompt);
    for (size_t i = 0; may_run && i < ARRAY_LEN(other_markers); i++)
        may_run = screen_sections(exclusions, other_markers[i], false, prompt);
    return may_run && screen_comments(exclusions, prompt, is_raw);
}

static bool screen_fill(const struct json *exclusions, struct fill *fill)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < fill->n_snippets; i++) {
        struct snippet snippet = fill->snippets[i];
        if (is_excluded(exclusions, span_of(snippet.path)))
            free(snippet.path), free(snippet.text);
        else
            fill->snippets[n_kept++] = snippet;
    }
    fill->n_snippets = n_kept;
    return !is_excluded(exclusions, span_of(fill->path)) &&
           screen_prompt(exclusions, &fill->prefix, false);
}

/* Chats. */

static bool names_excluded(const struct json *exclusions, struct span words)
{
    while ((words = span_trim(words)).len > 0) {
        size_t len = span_find(words, span_of(" "));
        if (is_excluded(exclusions, span_head(words, len)))
            return true;
        words = span_from(words, len);
    }
    return false;
}

/* Plugins attach a file as a fenced block, with its path on the opening line. */
static void screen_blocks(const struct json *exclusions, char **content)
{
    if (!*content || !strstr(*content, "```"))
        return;
    struct buf kept = {0};
    size_t fence = 0; /* the length of the open block's */
    bool is_dropping = false;
    for (struct span rest = span_of(*content); rest.len > 0;) {
        const char *start = rest.text;
        struct span line = span_trim(span_next_line(&rest));
        size_t ticks = line.len ? strspn(line.text, "`") : 0;
        if (fence && ticks >= fence && ticks == line.len)
            fence = 0, is_dropping = false;
        else if (!fence && ticks >= 3)
            fence = ticks;
        else
            ticks = 0;
        if (!is_dropping)
            buf_add(&kept, start, rest.text - start);
        if (fence && ticks && names_excluded(exclusions, span_from(line, ticks))) {
            buf_add_str(&kept, WITHHELD "\n");
            is_dropping = true;
        }
    }
    replace_text(content, &kept);
}

/* By an argument such as "file_path", "filePath", "target_file" or "paths". */
static bool call_is_excluded(const struct json *exclusions, const struct tool_call *call)
{
    struct span text = span_of(call->arguments);
    struct json *arguments = json_parse(text.text, text.len, &(struct err){0});
    bool found = false;
    JSON_EACH (argument, json_type(arguments) == JSON_OBJECT ? arguments : NULL) {
        if (!strcasestr(json_key(argument), "path") && !strcasestr(json_key(argument), "file"))
            continue;
        found |= is_excluded(exclusions, span_of(json_as_str(argument, NULL)));
        JSON_EACH (item, argument)
            found |= is_excluded(exclusions, span_of(json_as_str(item, NULL)));
    }
    json_free(arguments);
    return found;
}

/* A result belongs to the latest calls: by its id, or with none by its place. */
static void screen_chat(const struct json *exclusions, struct task *task)
{
    const struct chat_message *caller = NULL;
    bool excluded[TASK_MAX_CALLS];
    size_t n_calls = 0, n_results = 0;
    for (size_t m = 0; m < task->n_messages; m++) {
        struct chat_message *message = &task->messages[m];
        if (message->n_calls > 0) {
            caller = message;
            n_calls = MIN(message->n_calls, (size_t)TASK_MAX_CALLS), n_results = 0;
            for (size_t i = 0; i < n_calls; i++)
                excluded[i] = call_is_excluded(exclusions, &message->calls[i]);
        } else if (str_eq(message->role, "tool")) {
            const char *id = message->tool_call_id;
            for (size_t i = 0; i < n_calls; i++)
                if (excluded[i] && (str_empty(id) || str_empty(caller->calls[i].id)
                                        ? i == n_results
                                        : str_eq(id, caller->calls[i].id)))
                    str_assign(&message->content, WITHHELD);
            n_results++;
        }
        if (!str_eq(message->role, "assistant"))
            screen_blocks(exclusions, &message->content);
    }
}

bool screen_task(const struct json *exclusions, struct task *task)
{
    if (!json_first(exclusions))
        return true;
    screen_chat(exclusions, task);
    if (task->kind == TASK_RAW && task->n_inputs > 0 && task->inputs[0].text)
        return screen_prompt(exclusions, &task->inputs[0].text, true);
    return task->kind != TASK_FILL || screen_fill(exclusions, &task->fill);
}
