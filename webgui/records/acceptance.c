#include "webgui/records/acceptance.h"

#include <ctype.h>

#define CONTEXT_BYTES 32
/* A shorter suggestion is as likely to be typed as accepted. */
#define MIN_LINE_BYTES 3
#define BASE UINT64_C(0x9E3779B97F4A7C15)

static uint64_t hash_of(const char *text, size_t len)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < len; i++)
        hash = hash * BASE + (unsigned char)text[i];
    return hash;
}

/* By a rolling hash (Karp and Rabin, 1987). */
static bool holds(const char *text, size_t len, const struct offer *offer)
{
    if (offer->len == 0 || offer->len > len)
        return false;
    uint64_t hash = hash_of(text, offer->len), leaving = 1;
    for (size_t i = 0; i < offer->len; i++)
        leaving *= BASE;
    for (size_t i = offer->len; hash != offer->hash && i < len; i++)
        hash = hash * BASE + (unsigned char)text[i] - leaving * (unsigned char)text[i - offer->len];
    return hash == offer->hash;
}

bool offering_begin(struct offering *offering, struct offer *last, const char *prefix,
                    int64_t now_ms)
{
    char *end = offering->before + sizeof offering->before, *start = end;
    for (const char *at = prefix + strlen(prefix); at > prefix && start > offering->before;)
        if (!isspace((unsigned char)*--at))
            *--start = *at;
    offering->n_before = end - start;
    memmove(offering->before, start, offering->n_before);

    int64_t age_ms = now_ms - last->made_ms;
    bool is_there = holds(offering->before, offering->n_before, last);
    offering->is_followed = !is_there || age_ms >= ACCEPTANCE_SOONEST_MS;
    if (!is_there || !offering->is_followed)
        return false;
    *last = (struct offer){0};
    return age_ms <= ACCEPTANCE_LATEST_MS;
}

void offering_add_text(struct offering *offering, const char *text)
{
    for (; *text && !offering->has_whole_line; text++) {
        if (!isspace((unsigned char)*text))
            offering->line[offering->n_line++] = *text;
        offering->has_whole_line =
            offering->n_line == sizeof offering->line || (*text == '\n' && offering->n_line > 0);
    }
}

bool offering_end(const struct offering *offering, struct offer *last, bool answered,
                  int64_t now_ms)
{
    if (!offering->is_followed || offering->n_line == 0 || !(answered || offering->has_whole_line))
        return false;
    char after[sizeof offering->before + sizeof offering->line];
    size_t len = offering->n_before + offering->n_line;
    memcpy(mempcpy(after, offering->before, offering->n_before), offering->line, offering->n_line);
    bool is_same = holds(after, len, last);
    size_t start = offering->n_before - MIN(offering->n_before, (size_t)CONTEXT_BYTES);
    struct offer offer = {hash_of(after + start, len - start), len - start, now_ms};
    /* Where the file has the same lines already, its next text would prove nothing. */
    bool can_tell =
        offering->n_line >= MIN_LINE_BYTES && !holds(offering->before, offering->n_before, &offer);
    *last = can_tell ? offer : (struct offer){0};
    return can_tell && !is_same;
}
