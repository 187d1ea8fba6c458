#include "inference/shelf.h"

int cached_text_common(const struct cached_text *a, const struct cached_text *b)
{
    int limit = str_eq(a->user, b->user) ? MIN(a->n_tokens, b->n_tokens) : 0;
    int n = 0;
    while (n < limit && a->tokens[n] == b->tokens[n])
        n++;
    return n;
}

bool cached_text_is_outdated_by(const struct cached_text *text, int n_common)
{
    /* An agent's conversations share a long system prompt, so a large share proves nothing. */
    if (text->n_settled > 0)
        return n_common >= MIN(text->n_settled, text->n_tokens);
    return 2 * n_common >= text->n_tokens;
}

static int64_t cost(int n_tokens, size_t state_bytes)
{
    return (int64_t)(sizeof(struct saved_cache) + n_tokens * sizeof(int32_t) + state_bytes);
}

void shelf_remove(struct shelf *shelf, struct saved_cache *saved)
{
    list_remove(&shelf->saved, &saved->link);
    shelf->bytes -= cost(saved->text.n_tokens, saved->state_bytes);
    free(saved->text.user);
    free(saved->text.tokens);
    free(saved->state);
    free(saved);
}

static void drop_oldest(struct shelf *shelf, int64_t kept_bytes)
{
    LIST_EACH (saved, &shelf->saved, struct saved_cache, link) {
        if (!saved->pinned && shelf->bytes > kept_bytes)
            shelf_remove(shelf, saved);
    }
}

void shelf_set_limit(struct shelf *shelf, int64_t max_bytes)
{
    shelf->max_bytes = max_bytes;
    drop_oldest(shelf, max_bytes);
}

static bool make_room(struct shelf *shelf, const struct cached_text *text, int64_t bytes)
{
    int64_t pinned = 0;
    LIST_EACH (saved, &shelf->saved, struct saved_cache, link)
        pinned += saved->pinned ? cost(saved->text.n_tokens, saved->state_bytes) : 0;
    if (pinned + bytes > shelf->max_bytes)
        return false;
    LIST_EACH (saved, &shelf->saved, struct saved_cache, link) {
        int n_common = cached_text_common(&saved->text, text);
        if (!saved->pinned && cached_text_is_outdated_by(&saved->text, n_common))
            shelf_remove(shelf, saved);
    }
    drop_oldest(shelf, shelf->max_bytes - bytes);
    return true;
}

struct saved_cache *shelf_add(struct shelf *shelf, const struct cached_text *text,
                              size_t state_bytes)
{
    int64_t bytes = cost(text->n_tokens, state_bytes);
    /* Not xmalloc(): a cache that cannot be had is only computed again. */
    void *state = make_room(shelf, text, bytes) ? malloc(state_bytes) : NULL;
    if (!state)
        return NULL;
    struct saved_cache *saved = xcalloc(1, sizeof *saved);
    saved->text.user = xstrdup(text->user);
    saved->text.tokens = xmemdup(text->tokens, text->n_tokens * sizeof *text->tokens);
    saved->text.n_tokens = text->n_tokens;
    saved->text.n_settled = text->n_settled;
    saved->state = state;
    saved->state_bytes = state_bytes;
    list_append(&shelf->saved, &saved->link);
    shelf->bytes += bytes;
    return saved;
}

void shelf_release(struct shelf *shelf)
{
    LIST_EACH (saved, &shelf->saved, struct saved_cache, link)
        shelf_remove(shelf, saved);
}
