/* Keeps the caches of long chats in the vault, a page of tokens at a time, as they are read. An
 * agent's next turn then reads only what is new, though its slot has gone to others or its worker
 * has ended. Only on a CPU: a GPU's separate slots cannot be saved in parts. */
#pragma once

#include "inference/runner.h"
#include "inference/vault.h"

#define PAGE_TOKENS 256

struct chat_pages {
    struct vault vault;
    struct vault_key model_key;
    struct runner *runner;
    struct cache *cache;
};

/* Reads KENNEL_CHAT_CACHE. The runner and the cache must outlive the result. */
struct chat_pages chat_pages_open(const char *data_dir, const char *model_path,
                                  struct runner *runner, struct cache *cache);

/* How far one sequence has come. {0} is before its first page. */
struct page_mark {
    int n_tokens;         /* of the pages that are known to be in the vault */
    struct vault_key key; /* of the last of those */
};

/* Between steps, for a sequence that has a slot: saves or restores its next few pages among the
 * first `n_prompt` tokens. Returns whether more are waiting to be restored. */
bool chat_pages_follow(struct chat_pages *pages, struct sequence *sequence, int n_prompt,
                       struct page_mark *mark);
