#include "lib/prompt/edit.h"

#define ZETA_OPENING "<|editable_region_start|>"
#define ZETA_CLOSING "<|editable_region_end|>"
#define ZETA_CURSOR "<|user_cursor_is_here|>"
#define ZETA2_OPENING "<<<<<<< CURRENT\n"
#define ZETA2_DIVIDER "=======\n"
#define ZETA2_CLOSING ">>>>>>> UPDATED"
#define ZETA2_CURSOR "<|user_cursor|>"
#define ZETA2_FILE "<filename>"
#define ZETA2_MIDDLE "<[fim-middle]>"
#define SWEEP_FILE "<|file_sep|>"

/* The region lies between the last `opening` and the next `divider`. */
static const struct {
    const char *opening, *divider, *cursor, *closing;
} formats[] = {
    [EDIT_NONE] = {"", "", "", ""},
    [EDIT_ZETA] = {ZETA_OPENING, ZETA_CLOSING, ZETA_CURSOR, ZETA_CLOSING},
    [EDIT_ZETA2] = {ZETA2_OPENING, ZETA2_DIVIDER ZETA2_MIDDLE, ZETA2_CURSOR, ZETA2_CLOSING},
    [EDIT_ZETA2_1] = {"<|marker_1|>", ZETA2_MIDDLE, ZETA2_CURSOR, ""},
    [EDIT_SWEEP] = {SWEEP_FILE "current/", SWEEP_FILE "updated/", "<|cursor|>", ""},
};

/* The offset of the last one, or the text's length. */
static size_t find_last(struct span text, const char *part)
{
    size_t last = text.len;
    for (size_t at = 0; (at += span_find(span_from(text, at), span_of(part))) < text.len; at++)
        last = at;
    return last;
}

enum edit_format edit_format_of(const struct task *task)
{
    const char *prompt = task->kind == TASK_RAW && task->n_inputs ? task->inputs[0].text : NULL;
    for (enum edit_format format = EDIT_ZETA; prompt && format <= EDIT_SWEEP; format++) {
        const char *opening = strstr(prompt, formats[format].opening);
        /* Zeta's prompt ends in prose, so a plain file that names its markers must not pass. */
        bool is_framed = format != EDIT_ZETA || str_starts_with(prompt, "### Instruction:");
        if (opening && is_framed && strstr(opening, formats[format].divider))
            return format;
    }
    return EDIT_NONE;
}

enum edit_format edit_format_of_model(const char *name)
{
    const char *zeta = strcasestr(name, "zeta");
    if (strcasestr(name, "sweep"))
        return EDIT_SWEEP;
    return zeta && zeta[4 + strspn(zeta + 4, "-_")] != '2' ? EDIT_ZETA : EDIT_TRAINED_FORMAT;
}

const char *edit_closing(enum edit_format format)
{
    return formats[format].closing;
}

static void add_span(struct buf *out, struct span text)
{
    buf_add(out, text.text, text.len);
}

static void add_without(struct buf *out, struct span text, const char *marker)
{
    size_t at = span_find(text, span_of(marker));
    add_span(out, span_head(text, at));
    add_span(out, span_from(text, MIN(at + strlen(marker), text.len)));
}

void edit_read_region(enum edit_format format, struct span prompt, struct buf *out)
{
    struct span rest = span_from(prompt, find_last(prompt, formats[format].opening));
    size_t end = span_find(rest, span_of(formats[format].divider)), start = out->len;
    struct span region = span_head(rest, end), written = span_from(rest, end);
    /* The other two repeat their opening marker. */
    if (format == EDIT_ZETA2 || format == EDIT_SWEEP)
        span_next_line(&region);
    add_without(out, region, formats[format].cursor);
    span_next_line(&written);
    struct span whole = span_from(span_of_buf(out), start);
    if (format == EDIT_SWEEP && written.len > 0 && span_starts_with(whole, written)) {
        memmove(out->data + start, whole.text + written.len, whole.len - written.len);
        buf_truncate(out, out->len - written.len);
    }
}

bool edit_read_reply(enum edit_format format, const char *reply, struct buf *out)
{
    struct span text = span_of(reply), closing = span_of(formats[format].closing);
    if (format == EDIT_ZETA) {
        text = span_from(text, span_find(text, span_of(ZETA_OPENING)));
        span_next_line(&text);
    }
    size_t end = closing.len > 0 ? span_find(text, closing) : text.len;
    add_without(out, span_head(text, end), formats[format].cursor);
    return end > 0 && (closing.len == 0 || end < text.len);
}

bool edit_can_quote(struct span text)
{
    static const char *const signs[] = {"<|",
                                        "|>",
                                        "<[fim",
                                        "</s>",
                                        "<s>",
                                        "\xef\xbd\x9c" /* DeepSeek's bar */,
                                        "\xe2\x96\x81" /* the low mark */,
                                        ZETA2_FILE,
                                        "<<<<<<<",
                                        ">>>>>>>",
                                        "<fim_"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (span_holds(text, signs[i]))
            return false;
    return true;
}

static void add_region(struct buf *out, const struct edit_scene *scene, const char *cursor)
{
    add_span(out, span_head(scene->region, scene->cursor));
    buf_add_str(out, cursor);
    add_span(out, span_from(scene->region, scene->cursor));
}

static void write_zeta(const struct edit_scene *scene, struct buf *out)
{
    buf_add_str(out, "### Instruction:\nYou are a code completion assistant and your task is to "
                     "analyze user edits and then rewrite an excerpt that the user provides, "
                     "suggesting the appropriate edits within the excerpt, taking into account the "
                     "cursor location.\n\n### User Edits:\n\n");
    for (size_t i = 0; i < scene->n_edits; i++)
        buf_printf(out, "User edited \"%s\":\n```diff\n%s```\n\n", scene->edits[i].path,
                   scene->edits[i].text);
    buf_printf(out, "### User Excerpt:\n\n```%s\n", scene->path);
    add_span(out, scene->before);
    buf_add_str(out, ZETA_OPENING "\n");
    add_region(out, scene, ZETA_CURSOR);
    buf_add_str(out, ZETA_CLOSING "\n");
    add_span(out, scene->after);
    buf_add_str(out, "```\n\n### Response:\n");
}

static void write_zeta2(const struct edit_scene *scene, struct buf *out)
{
    buf_add_str(out, "<[fim-suffix]>");
    add_span(out, scene->after.len > 0 ? scene->after : span_of("\n"));
    buf_add_str(out, "<[fim-prefix]>");
    for (size_t i = 0; i < scene->n_snippets; i++)
        buf_printf(out, ZETA2_FILE "%s\n%s\n", scene->snippets[i].path, scene->snippets[i].text);
    buf_add_str(out, scene->n_edits > 0 ? ZETA2_FILE "edit_history\n" : "");
    for (size_t i = 0; i < scene->n_edits; i++) {
        const struct snippet *edit = &scene->edits[i];
        buf_printf(out, "--- a/%s\n+++ b/%s\n%s\n", edit->path, edit->path, edit->text);
    }
    buf_printf(out, ZETA2_FILE "%s\n", scene->path);
    add_span(out, scene->before);
    buf_add_str(out, ZETA2_OPENING);
    add_region(out, scene, ZETA2_CURSOR);
    buf_add_str(out, ZETA2_DIVIDER ZETA2_MIDDLE);
}

void edit_add_side(struct span hunk, char sign, struct buf *out)
{
    while (hunk.len > 0) {
        struct span line = span_next_line(&hunk);
        if (line.len > 0 && (line.text[0] == sign || line.text[0] == ' '))
            buf_printf(out, "%.*s\n", (int)line.len - 1, line.text + 1);
    }
}

/* The region before the last edit, or as it is if that was elsewhere. */
static void add_original(const struct edit_scene *scene, struct buf *out)
{
    struct buf newer = {0};
    struct span hunk = span_of(scene->n_edits ? scene->edits[scene->n_edits - 1].text : NULL);
    edit_add_side(hunk, '+', &newer);
    size_t at = newer.len ? span_find(scene->region, span_of_buf(&newer)) : scene->region.len;
    add_span(out, span_head(scene->region, at));
    if (at < scene->region.len) {
        edit_add_side(hunk, '-', out);
        add_span(out, span_from(scene->region, at + newer.len));
    }
    buf_release(&newer);
}

static void write_sweep(const struct edit_scene *scene, struct buf *out)
{
    for (size_t i = 0; i < scene->n_snippets; i++)
        buf_printf(out, SWEEP_FILE "%s\n%s", scene->snippets[i].path, scene->snippets[i].text);
    for (size_t i = 0; i < scene->n_edits; i++) {
        buf_printf(out, SWEEP_FILE "%s.diff\noriginal:\n", scene->edits[i].path);
        edit_add_side(span_of(scene->edits[i].text), '-', out);
        buf_add_str(out, "updated:\n");
        edit_add_side(span_of(scene->edits[i].text), '+', out);
    }
    buf_printf(out, SWEEP_FILE "original/%s\n", scene->path);
    add_original(scene, out);
    buf_printf(out, SWEEP_FILE "current/%s\n", scene->path);
    add_span(out, scene->region);
    buf_printf(out, SWEEP_FILE "updated/%s\n", scene->path);
}

void edit_write(enum edit_format format, const struct edit_scene *scene, struct buf *out)
{
    (format == EDIT_SWEEP  ? write_sweep
     : format == EDIT_ZETA ? write_zeta
                           : write_zeta2)(scene, out);
}

size_t edit_prompt_len(const char *example)
{
    const char *middle = strstr(example, ZETA2_MIDDLE);
    return middle ? (size_t)(middle - example) + strlen(ZETA2_MIDDLE) : strlen(example);
}

struct span edit_last_hunk(const char *example)
{
    struct span history = span_of(example);
    history = span_head(history, find_last(history, ZETA2_FILE));
    return span_from(history, find_last(history, "\n@@ "));
}
