/* The models that Kennel knows by name, and what a user's NAME_OR_PATH refers to. */
#pragma once

#include "lib/card/card.h"

struct catalogue_entry {
    const char *name; /* keeps the family in it, which plugins look for: "qwen2.5-coder:1.5b" */
    const char *repository; /* OWNER/NAME[:QUANT] */
    const char *description, *licence, *fim_family;
    unsigned roles;
    unsigned default_for;        /* the roles for which Kennel may choose it unasked */
    bool stand_in;               /* serves a role whose default the hub refuses */
    int64_t n_active_parameters; /* used for each token: what sets its speed */
    int64_t download_bytes;
    struct model_shape shape;
};

/* The built-in catalogue, which lasts as long as the process. */
const struct catalogue_entry *catalogue_entries(size_t *count);
/* By name or repository, in any case; or NULL. */
const struct catalogue_entry *catalogue_find(const char *name);

/* Only an assignment has SOURCE_UPSTREAM, an endpoint: there is nothing to pull. */
enum source_kind { SOURCE_HUB, SOURCE_GGUF, SOURCE_SAFETENSORS, SOURCE_UPSTREAM };

struct model_source {
    enum source_kind kind;
    char location[4096];   /* OWNER/NAME, or an absolute path */
    char quantization[16]; /* from ":QUANT", or "" */
    /* What it is served as unless the user names it: the catalogue's name, or one made of the
     * repository's or the file's. It passes model_name_check(). */
    char name[128];
    const struct catalogue_entry *entry; /* or NULL */
};

/* Reads a catalogue name, OWNER/NAME[:QUANT], a GGUF file or a folder of safetensors[:QUANT]. It
 * looks at the disk, never at the network. What is none of these is ERR_MODEL_NOT_FOUND. */
int model_source_parse(const char *text, struct model_source *source, struct err *err);
/* Sets source->name to `stem`, with a dash for each run of bytes that a name cannot hold. */
void model_source_set_name(struct model_source *source, const char *stem, size_t len);
/* A name is safe as a file name and as one segment of a URL. */
int model_name_check(const char *name, struct err *err);
