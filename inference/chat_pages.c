#include "inference/chat_pages.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/common/units.h"

#include <sys/stat.h>

#define DEFAULT_MAX_BYTES (16 * GIB)
#define SHORTEST_CHAT (4 * PAGE_TOKENS)
/* How long a keystroke may wait for one chat's pages, beyond the page at hand. */
#define TURN_US 20000

struct chat_pages chat_pages_open(const char *data_dir, const char *model_path,
                                  struct runner *runner, struct cache *cache)
{
    const char *limit = getenv("KENNEL_CHAT_CACHE");
    int64_t max_bytes = DEFAULT_MAX_BYTES;
    struct err err;
    struct stat file = {0};
    if (!str_empty(limit) && parse_size(limit, &max_bytes, &err) < 0) {
        log_warning("KENNEL_CHAT_CACHE: %s; no chat is kept on disk", err.message);
        max_bytes = 0;
    }
    bool is_usable = runner->has_pages && stat(model_path, &file) == 0;
    char *model =
        xasprintf("%s %lld %lld.%ld %d", model_path, (long long)file.st_size,
                  (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec, runner->settings.kv_type);
    struct chat_pages pages = {.vault = vault_open(data_dir, is_usable ? max_bytes : 0),
                               .model_key =
                                   vault_key_after((struct vault_key){{0}}, model, strlen(model)),
                               .runner = runner,
                               .cache = cache};
    free(model);
    return pages;
}

static void save(struct chat_pages *pages, int slot, int first, struct vault_key key)
{
    size_t len;
    unsigned char *file =
        runner_save_page(pages->runner, slot, first, PAGE_TOKENS, VAULT_HEADER_BYTES, &len);
    if (file)
        vault_put(&pages->vault, key, file, len);
    free(file);
}

static bool restore(struct chat_pages *pages, struct sequence *sequence, int first,
                    struct vault_key key)
{
    size_t len;
    void *state = vault_get(&pages->vault, key, &len);
    int n_before = pages->cache->slots[sequence->slot].text.n_tokens;
    bool is_restored = state;
    if (state) {
        cache_trim(pages->cache, sequence->slot, first);
        cache_append(pages->cache, sequence->slot, sequence->text.tokens + first, PAGE_TOKENS);
        is_restored = runner_restore_page(pages->runner, sequence->slot, state, len);
    }
    free(state);
    if (is_restored) {
        sequence->n_reused += first + PAGE_TOKENS - n_before;
        return true;
    }
    if (state)
        cache_trim(pages->cache, sequence->slot, first);
    vault_remove(&pages->vault, key);
    return false;
}

bool chat_pages_follow(struct chat_pages *pages, struct sequence *sequence, int n_prompt,
                       struct page_mark *mark)
{
    int64_t until_us = monotonic_us() + TURN_US;
    int end = MIN(n_prompt, sequence->first_output); /* a token that gives logits is computed */
    const char *owner = sequence->text.user;
    if (mark->n_tokens == 0)
        mark->key = vault_key_after(pages->model_key, owner, strlen(owner));
    while (pages->vault.folder && n_prompt >= SHORTEST_CHAT &&
           mark->n_tokens + PAGE_TOKENS <= end) {
        int first = mark->n_tokens, n_cached = pages->cache->slots[sequence->slot].text.n_tokens;
        struct vault_key key = vault_key_after(mark->key, sequence->text.tokens + first,
                                               PAGE_TOKENS * sizeof *sequence->text.tokens);
        bool is_kept = vault_has(&pages->vault, key), is_cached = n_cached >= first + PAGE_TOKENS;
        if (n_cached < first) { /* it was paused, and has lost some of its cache */
            *mark =
                (struct page_mark){.key = vault_key_after(pages->model_key, owner, strlen(owner))};
            continue;
        }
        if (is_kept != is_cached && monotonic_us() > until_us)
            return is_kept;
        if (is_cached && !is_kept)
            save(pages, sequence->slot, first, key);
        else if (!is_cached && !(is_kept && restore(pages, sequence, first, key)))
            break;
        *mark = (struct page_mark){first + PAGE_TOKENS, key};
    }
    return false;
}
