#include "inference/upstream/fill_text.h"

#include "lib/prompt/cursor.h"

/* The prefix is cut at multiples of this, so that typing does not move its start in the cache. */
#define CUT_STEP_BYTES 512

/* The length of the family's marker with which the text starts, or 0. */
static size_t marker_len(const struct fim_family *family, struct span text)
{
    const char *markers[FIM_MAX_ENDS + 5] = {family->prefix, family->suffix, family->middle,
                                             family->repository_marker, family->file_marker};
    memcpy(markers + 5, family->ends, FIM_MAX_ENDS * sizeof *markers);
    for (size_t i = 0; i < ARRAY_LEN(markers); i++)
        if (markers[i] && span_starts_with(text, span_trim(span_of(markers[i]))))
            return span_trim(span_of(markers[i])).len;
    return 0;
}

/* The server would read a marker in the file as its token, so a space breaks each one up. */
static void add_plain(const struct fim_family *family, struct span text, struct buf *out)
{
    for (size_t i = 0; i < text.len; i++) {
        buf_add_char(out, text.text[i]);
        if (family && (text.text[i] == '<' || text.text[i] == '[') &&
            marker_len(family, span_from(text, i)))
            buf_add_char(out, ' ');
    }
}

static void add_file_header(const struct fim_family *family, const char *path, struct buf *out)
{
    buf_add_str(out, family->file_marker);
    add_plain(family, span_first_line(span_of(path)), out);
    buf_add_char(out, '\n');
}

/* The last snippets that fit, where the family marks files as Qwen does. */
static void add_snippets(const struct fill *fill, const struct fim_family *family, size_t max_bytes,
                         struct buf *out)
{
    size_t first = fill->n_snippets;
    for (size_t bytes = 0; first > 0; first--)
        if ((bytes += strlen(fill->snippets[first - 1].text)) > max_bytes)
            break;
    if (family->repository != FIM_REPOSITORY_QWEN || first == fill->n_snippets)
        return;
    buf_add_str(out, family->repository_marker);
    add_plain(family, span_first_line(span_of(fill->repository ? fill->repository : "project")),
              out);
    buf_add_char(out, '\n');
    for (size_t i = first; i < fill->n_snippets; i++) {
        add_file_header(family, fill->snippets[i].path, out);
        add_plain(family, span_of(fill->snippets[i].text), out);
        buf_add_char(out, '\n');
    }
    add_file_header(family, fill->path, out);
}

static struct span tail_of(struct span text, size_t max_bytes)
{
    if (text.len <= max_bytes)
        return text;
    size_t cut = text.len - max_bytes, step = MIN(CUT_STEP_BYTES, max_bytes / 4 + 1);
    return span_from(text, span_char_start(text, MIN((cut + step - 1) / step * step, text.len)));
}

static void add_marked(const struct fim_family *family, const char *marker, struct span text,
                       struct buf *out)
{
    buf_add_str(out, marker);
    add_plain(family, text, out);
}

bool fill_text_add(const struct task *task, const struct fim_family *family, size_t max_bytes,
                   struct buf *out)
{
    struct cursor cursor = cursor_of(task);
    struct span after = span_of_buf(&cursor.after);
    size_t suffix_len = family ? span_char_start(after, MIN(after.len, max_bytes / 4)) : 0;
    struct span suffix = span_head(after, suffix_len);
    struct span prefix = tail_of(span_of_buf(&cursor.before), max_bytes - suffix.len);
    if (!family) {
        buf_add(out, prefix.text, prefix.len);
    } else if (family->order == FIM_SUFFIX_FIRST) {
        add_marked(family, family->suffix, suffix, out);
        add_marked(family, family->prefix, prefix, out);
    } else {
        add_snippets(&task->fill, family, max_bytes - MIN(max_bytes, prefix.len + suffix.len), out);
        add_marked(family, family->prefix, prefix, out);
        add_marked(family, family->suffix, suffix, out);
        buf_add_str(out, family->middle);
    }
    bool truncated = prefix.len < cursor.before.len || (family && suffix.len < after.len);
    cursor_release(&cursor);
    return truncated;
}
