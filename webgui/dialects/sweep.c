/* What Sweep's extension for VS Code calls: a whole file and its recent changes in, and one edit
 * out. Here the server writes the prompt. Positions are in bytes of UTF-8. */
#include "lib/prompt/edit.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/models.h"

#define REGION_LINES 10 /* on each side of the cursor's */
#define CONTEXT_LINES 4
#define MAX_LINE_BYTES 400
#define MAX_EDITS 3
#define MAX_EDIT_BYTES 1500
#define MAX_SNIPPET_BYTES 4096 /* of all together */
#define SPARE_TOKENS 128

static bool can_quote(struct span line)
{
    return line.len <= MAX_LINE_BYTES && edit_can_quote(line);
}

/* These go so many lines from the start of one, and stop at any that a prompt cannot hold. */
static size_t reach_up(struct span file, size_t at, int n_lines)
{
    for (struct span line; at > 0 && n_lines-- > 0; at -= line.len + 1)
        if (!can_quote(line = span_last_line(span_head(file, at - 1))))
            break;
    return at;
}

static size_t reach_down(struct span file, size_t at, int n_lines)
{
    struct span rest = span_from(file, at);
    while (n_lines-- > 0 && can_quote(span_first_line(rest)))
        span_next_line(&rest);
    return file.len - rest.len;
}

/* Offsets in the file, in their order. The region is empty where no edit can be proposed. */
struct place {
    struct span file;
    size_t top, start, cursor, end, bottom;
};

static struct place place_of(const struct json *body)
{
    struct place at = {span_of(json_str(body, "file_contents", ""))};
    at.cursor =
        span_char_start(at.file, MIN((size_t)json_int(body, "cursor_position", 0), at.file.len));
    size_t line = at.cursor - span_last_line(span_head(at.file, at.cursor)).len;
    bool is_usable = can_quote(span_first_line(span_from(at.file, line)));
    at.start = is_usable ? reach_up(at.file, line, REGION_LINES) : at.cursor;
    at.end = is_usable ? reach_down(at.file, line, 1 + REGION_LINES) : at.cursor;
    at.top = is_usable ? reach_up(at.file, at.start, CONTEXT_LINES) : at.cursor;
    at.bottom = is_usable ? reach_down(at.file, at.end, CONTEXT_LINES) : at.cursor;
    return at;
}

static struct span part_of(const struct place *at, size_t start, size_t end)
{
    return span_from(span_head(at->file, end), start);
}

/* Returns where it now ends. */
static size_t add_lines(struct buf *out, struct span text)
{
    text_add_lf(out, text);
    if (text.len > 0 && !str_ends_with(buf_str(out), "\n"))
        buf_add_char(out, '\n');
    return out->len;
}

static void add_quoted(struct task *list, struct span path, struct span text)
{
    struct buf lines = {0};
    char *name = span_copy(span_first_line(path));
    add_lines(&lines, text);
    if (can_quote(path) && edit_can_quote(text))
        task_add_snippet(list, name, buf_str(&lines));
    free(name);
    buf_release(&lines);
}

/* Each change is "File: PATH:" and a hunk, the newest first. */
static void read_edits(const char *changes, struct task *list)
{
    struct span rest = span_of(changes), parts[MAX_EDITS];
    size_t count = 0;
    while (count < MAX_EDITS && span_starts_with(rest, span_of("File: "))) {
        struct span part = span_head(rest, span_find(rest, span_of("\nFile: ")) + 1);
        rest = span_from(rest, part.len);
        parts[count] = span_from(part, strlen("File: "));
        count += part.len <= MAX_EDIT_BYTES;
    }
    while (count-- > 0) {
        struct span path = span_trim_end(span_next_line(&parts[count]));
        add_quoted(list, span_head(path, path.len - span_ends_with(path, span_of(":"))),
                   parts[count]);
    }
}

static void read_snippets(const struct json *chunks, struct task *list)
{
    size_t left = MAX_SNIPPET_BYTES;
    JSON_EACH (chunk, chunks) {
        struct span text = span_of(json_str(chunk, "content", ""));
        if (text.len > left || text.len == 0)
            continue;
        left -= text.len;
        add_quoted(list, span_of(json_str(chunk, "file_path", "")), text);
    }
}

static int check_fields(const struct json *body, struct err *err)
{
    const char *text = NULL, *other = NULL;
    int64_t cursor = -1;
    if (json_read_str(body, "file_contents", &text, err) < 0 ||
        json_read_str(body, "file_path", &other, err) < 0 ||
        json_read_str(body, "recent_changes", &other, err) < 0)
        return -1;
    if (!text || !json_bool(body, "use_bytes", false))
        return fail_invalid(err, "send \"file_contents\", and \"use_bytes\": true, since positions "
                                 "are counted in bytes");
    if (json_read_int64(body, "cursor_position", 0, (int64_t)strlen(text), &cursor, err) < 0)
        return -1;
    return cursor < 0 ? fail_invalid(err, "\"cursor_position\" is missing") : 0;
}

static int read_request(enum edit_format format, bool with_snippets, const struct json *body,
                        struct task_list *list, struct err *err)
{
    if (check_fields(body, err) < 0)
        return -1;
    struct place at = place_of(body);
    struct task edits = {0}, snippets = {0};
    read_edits(json_str(body, "recent_changes", ""), &edits);
    read_snippets(with_snippets ? json_get(body, "retrieval_chunks") : NULL, &snippets);

    struct buf text = {0}, prompt = {0};
    size_t start = add_lines(&text, part_of(&at, at.top, at.start));
    text_add_lf(&text, part_of(&at, at.start, at.cursor));
    size_t cursor = text.len - start;
    size_t end =
        add_lines(&text, at.cursor < at.end ? part_of(&at, at.cursor, at.end) : span_of("\n"));
    add_lines(&text, part_of(&at, at.end, at.bottom));
    struct span all = span_of_buf(&text), name = span_of(json_str(body, "file_path", "untitled"));
    char *path = span_copy(span_first_line(name));
    edit_write(format,
               &(struct edit_scene){path, span_head(all, start),
                                    span_from(span_head(all, end), start), span_from(all, end),
                                    cursor, edits.fill.snippets, edits.fill.n_snippets,
                                    snippets.fill.snippets, snippets.fill.n_snippets},
               &prompt);
    struct task *task = task_list_add(list, TASK_RAW);
    bool may_edit = at.start < at.end && can_quote(name);
    task_add_text(task, buf_str(&prompt));
    task_add_stop(task, "<|file_sep|>");
    task->max_tokens = may_edit ? (int)(end - start) / 2 + SPARE_TOKENS : 0;
    free(path);
    buf_release(&prompt);
    buf_release(&text);
    task_release(&edits);
    task_release(&snippets);
    return 0;
}

/* The region as the model wrote it, with the file's own line ends. False if it wrote none. */
static bool read_rewrite(enum edit_format format, const struct choice *choice, struct span old,
                         struct buf *out)
{
    struct buf lines = {0};
    bool is_whole = edit_read_reply(format, buf_str(&choice->text), &lines) &&
                    (choice->reason != FINISH_LENGTH || *edit_closing(format));
    struct span new = span_of_buf(&lines);
    new.len -= span_ends_with(new, span_of("\n"));
    if (span_holds(old, "\r\n"))
        text_add_crlf(out, new);
    else
        buf_add(out, new.text, new.len);
    if (span_ends_with(old, span_of("\n")))
        buf_add_str(out, span_ends_with(old, span_of("\r\n")) ? "\r\n" : "\n");
    buf_release(&lines);
    return is_whole;
}

/* Finds how much is unchanged at each end. What can be an insertion at the cursor is one, since
 * that is shown in place; and something is always written, since the extension drops an empty edit.
 */
static void find_ends(struct span old, struct span new, size_t cursor, size_t *head, size_t *tail)
{
    *head = span_char_start(old, span_common_len(old, new));
    if (*head >= cursor &&
        span_common_end_len(span_from(old, cursor), span_from(new, cursor)) == old.len - cursor)
        *head = cursor;
    *tail = span_common_end_len(span_from(old, *head), span_from(new, *head));
    while (*tail > 0 && span_char_start(old, old.len - *tail) != old.len - *tail)
        --*tail;
    if (*head + *tail == new.len &&*head > 0)
        *head = span_char_start(old, *head - 1 - (*head > 1 && old.text[*head - 2] == '\r'));
    else if (*head + *tail == new.len)
        *tail = 0;
}

static struct json *write_reply(enum edit_format format, const struct answer *answer)
{
    struct place at = place_of(answer->request);
    struct span old = part_of(&at, at.start, at.end);
    struct buf rewrite = {0};
    bool has_edit = read_rewrite(format, &answer->choices[0], old, &rewrite) &&
                    !span_eq(span_trim_end(old), span_trim_end(span_of_buf(&rewrite)));
    struct span new = has_edit ? span_of_buf(&rewrite) : old;
    size_t head = at.cursor - at.start, tail = at.end - at.cursor;
    if (has_edit)
        find_ends(old, new, head, &head, &tail);
    struct json *reply = json_new_object();
    json_set_str(reply, "autocomplete_id", answer->id);
    json_set_int(reply, "start_index", (int64_t)(at.start + head));
    json_set_int(reply, "end_index", (int64_t)(at.end - tail));
    json_set(reply, "completion", json_new_strn(new.text + head, new.len - head - tail));
    json_set_number(reply, "confidence", has_edit);
    json_set_number(reply, "elapsed_time_ms", answer->total_ms);
    buf_release(&rewrite);
    return reply;
}

#define TRANSLATION(name, format, with_snippets)                                                   \
    static int read_##name(const struct json *body, struct task_list *list, struct err *err)       \
    {                                                                                              \
        return read_request(format, with_snippets, body, list, err);                               \
    }                                                                                              \
    static struct json *reply_##name(const struct answer *answer)                                  \
    {                                                                                              \
        return write_reply(format, answer);                                                        \
    }                                                                                              \
    static const struct translation name = {                                                       \
        .api = API_TABBY, .id_prefix = "edit", .read = read_##name, .whole = reply_##name}
TRANSLATION(for_sweep, EDIT_SWEEP, true);
TRANSLATION(for_zeta, EDIT_ZETA, false);
TRANSLATION(for_zeta2, EDIT_ZETA2, true);
TRANSLATION(for_adapter, EDIT_TRAINED_FORMAT, false); /* which was trained without snippets */

void sweep_predict_edit(struct http_call *call)
{
    const struct json *body = exchange_body(call);
    if (!body)
        return;
    struct err err;
    const struct adapter *adapter;
    const struct model *model =
        models_resolve(json_str(body, "model", NULL), ROLE_EDIT, http_caller(call), &adapter, &err);
    enum edit_format format = model ? models_edit_format(model, adapter) : EDIT_NONE;
    if (model && format == EDIT_NONE)
        err_set(&err, ERR_MODEL_NOT_FOUND,
                "no model predicts edits" REMEDY
                "train an adapter with `kennel finetune start --task "
                "edit`, or add a model with `kennel model add sweep-next-edit:1.5b`");
    if (format == EDIT_NONE)
        http_fail(call, &err);
    else
        exchange_serve(call, adapter && adapter->facts.task == ADAPTER_EDITS ? &for_adapter
                             : format == EDIT_SWEEP                          ? &for_sweep
                             : format == EDIT_ZETA                           ? &for_zeta
                                                                             : &for_zeta2);
}

const struct route sweep_routes[] = {
    {"POST", "/backend/next_edit_autocomplete", ACCESS_EDITOR, sweep_predict_edit, NULL,
     .usage = "completion"},
    {0},
};
