/* Real models' shapes, with only the fields that the catalogue has. */
#pragma once

#include "lib/plan/plan.h"

static const struct model_shape smol = {.n_layers = 30,
                                        .n_embedding = 576,
                                        .n_feed_forward = 1536,
                                        .n_heads = 9,
                                        .n_kv_heads = 3,
                                        .head_size = 64,
                                        .n_vocab = 49152,
                                        .trained_context = 8192,
                                        .weight_bytes = 143025408};

static const struct model_shape coder_7b = {.n_layers = 28,
                                            .n_embedding = 3584,
                                            .n_feed_forward = 18944,
                                            .n_heads = 28,
                                            .n_kv_heads = 4,
                                            .head_size = 128,
                                            .n_vocab = 152064,
                                            .trained_context = 32768,
                                            .weight_bytes = 8092571648};

static const struct model_shape mixture_30b = {.n_layers = 48,
                                               .n_embedding = 2048,
                                               .n_feed_forward = 6144,
                                               .n_heads = 32,
                                               .n_kv_heads = 4,
                                               .head_size = 128,
                                               .n_vocab = 151936,
                                               .n_experts = 128,
                                               .n_experts_used = 8,
                                               .trained_context = 262144,
                                               .weight_bytes = 32477962240,
                                               .expert_bytes = 30802968576};

static const struct model_shape mini_lm = {.n_layers = 6,
                                           .n_embedding = 384,
                                           .n_feed_forward = 1536,
                                           .n_heads = 12,
                                           .n_kv_heads = 12,
                                           .head_size = 32,
                                           .n_vocab = 30522,
                                           .trained_context = 512,
                                           .is_encoder = true,
                                           .weight_bytes = 24300000};
