/* The models that Kennel knows by name. */
#pragma once

#include "lib/card/card.h"

struct catalogue_entry {
    const char *name; /* keeps the family in it, which plugins look for: "qwen2.5-coder:1.5b" */
    const char *repository;  /* OWNER/NAME[:QUANT] */
    const char *safetensors; /* the repository of its unquantized weights, for vLLM; or NULL */
    const char *description, *licence, *fim_family;
    unsigned roles;
    unsigned default_for; /* the roles for which Kennel may choose it unasked */
    bool stand_in;        /* serves a role whose default the hub refuses; the best is first */
    int64_t n_active_parameters; /* used for each token: what sets its speed */
    int64_t download_bytes;
    struct model_shape shape;
};

/* The built-in catalogue, which lasts as long as the process. */
const struct catalogue_entry *catalogue_entries(size_t *count);
/* By name or repository, in any case; or NULL. */
const struct catalogue_entry *catalogue_find(const char *name);
