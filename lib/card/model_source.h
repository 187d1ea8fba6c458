/* What a user's NAME_OR_PATH refers to, and the name that it is served under. */
#pragma once

#include "lib/card/catalogue.h"

/* Only an assignment has SOURCE_UPSTREAM, an endpoint: there is nothing to pull. */
enum model_source_kind { SOURCE_HUB, SOURCE_GGUF, SOURCE_SAFETENSORS, SOURCE_UPSTREAM };

struct model_source {
    enum model_source_kind kind;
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
