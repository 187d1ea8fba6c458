/* Which hosts get a model: each model's rule, as the admin has set it, and the choice under it. */
#pragma once

#include "webgui/fleet/registry.h"

#define RULE_MAX_PATTERNS 64
#define HOSTS_MAX 1024

/* Holds no pointer, so it copies by assignment. {0} is every host. */
struct spread_rule {
    int n_patterns; /* 0 is any host */
    char patterns[RULE_MAX_PATTERNS][HOST_NAME_SIZE];
    int n_replicas; /* the server's own worker included; 0 is one on each host */
};

/* Applies "hosts" and "replicas": an absent key keeps its value, and a null resets it. */
int spread_rule_read(const struct json *json, struct spread_rule *rule, struct err *err);
struct json *spread_rule_to_json(const struct spread_rule *rule);
/* Patterns may hold * and ?, and match in any case. */
bool spread_rule_allows(const struct spread_rule *rule, const char *host);

struct candidate {
    bool able; /* it is in contact, the model fits, and has not failed there */
    bool serving, chosen;
    bool has_gpu;
    int64_t free_bytes;
};

/* Sets `chosen` for up to `count` able candidates, and clears it for the rest. Those that serve are
 * kept first, then those already chosen; new ones are taken by GPU and then by free memory. */
void spread_choose(struct candidate *candidates, size_t n_candidates, size_t count);

int rules_load(struct err *err);
/* Valid until the next change. */
const struct spread_rule *rule_of(const char *model);
/* It holds at once, and `done` runs when it is on disk. */
void rule_set(const char *model, const struct spread_rule *rule, db_done_fn *done, void *context);
/* For a model that is removed. */
void rule_forget(const char *model);
/* By the rule and the server's flags. */
bool spread_rule_admits(const struct spread_rule *rule, const struct host *host);
/* By its rule, its engine and the server's flags. */
bool spread_allows(const struct member *member, const struct host *host);
