/* The range of settings that suits a model and its roles. For lib/plan alone. */
#pragma once

#include "lib/plan/plan.h"

#define CHATS_BESIDE_TYPISTS 2
#define SEQUENCE_TOKENS 1024 /* a usual completion's prompt and reply */

/* The least that still serves the goal, on the same devices as `from`. */
struct load_settings plan_least(const struct model_shape *shape, const struct plan_goal *goal,
                                const struct load_settings *from);
/* The cells that give each of `parallel` sequences its usual room. */
int plan_cache_tokens(const struct model_shape *shape, int context, int parallel);
/* The fewest cells: a full context, and for a model that also chats a completion beside it. */
int plan_least_cache_tokens(const struct model_shape *shape, const struct plan_goal *goal,
                            int context);
/* As many tokens again as the KV cache holds, within a quarter of the rest of the plan and a tenth
 * of the host: it is a convenience, and must not crowd out another model. */
int64_t plan_wanted_host_cache(const struct model_shape *shape,
                               const struct load_settings *settings, int64_t host_bytes);
/* Sets what follows from the other settings: the rows of logits, the room for adapters, the cells
 * of separate slots, and an encoder's micro-batch. */
void plan_derive(const struct model_shape *shape, struct load_settings *settings);
