/* A model that Kennel is told to serve, and how: as users write it, and as it is stored. */
#pragma once

#include "lib/card/engine.h"
#include "lib/card/model_source.h"
#include "webgui/fleet/placement.h"
#include "webgui/store/db.h"

/* Only an added model is served at every start. The others follow that start's flags. */
enum origin { ORIGIN_ADDED, ORIGIN_FLAG, ORIGIN_DEFAULT, ORIGIN_STAND_IN, N_ORIGINS };

#define TIMEOUT_UNSET (-1)

struct model_options {
    unsigned roles;           /* 0 is each that it can fill */
    int context, min_context; /* 0 lets the plan choose */
    struct gpu_choice gpus;
    bool pinned;
    int64_t idle_timeout_ms, busy_timeout_ms; /* 0 is none; TIMEOUT_UNSET is the server's */
    enum engine engine;
    bool fp8; /* vLLM quantizes the weights as it loads them */

    /* An endpoint's. */
    char upstream_model[256]; /* what it calls the model; empty for the only one that it lists */
    char fim_family[32];
    int parallel;       /* 0 is the default */
    bool allow_sources; /* it may be sent the code of the team's sources */
};

/* Holds no pointer, so it copies by assignment. */
struct assignment {
    char name[128];
    char source[4096]; /* the one spelling: a catalogue name, OWNER/NAME[:QUANT], path or URL */
    enum model_source_kind kind;
    enum origin origin;
    int64_t added_ms;
    struct model_options options;
};

/* With default options. It looks at the disk. */
int assignment_from_source(const char *text, enum origin origin, struct assignment *assignment,
                           struct err *err);
/* Names an endpoint's assignment after what the endpoint calls the model. */
void assignment_name_after(struct assignment *assignment, const char *upstream_model);
/* Or NULL. */
const struct catalogue_entry *assignment_entry(const struct assignment *assignment);
/* Reads the model's card, unless it was made from another source or its GGUF has changed. */
bool assignment_read_card(const struct assignment *assignment, const char *data_dir,
                          struct card *card);
/* Whether the GGUF is still the one that the card describes. */
bool assignment_card_is_current(const struct assignment *assignment, const struct card *card);

/* Changes whenever the user's file does; 0 for no file. */
int64_t assignment_file_stamp(const struct assignment *assignment);

/* Applies the keys of a user's JSON: an absent one keeps its value, and a null resets it. "source",
 * "name" and "api_key" are passed over, and any other unknown key is refused. */
int model_options_read(const struct json *json, struct model_options *options, struct err *err);
/* The same for a model that is added again, which may gain options and roles but loses none: a
 * null is passed over, and a change to an option that is set is ERR_CONFLICT. */
int model_options_extend(const char *name, const struct json *json, struct model_options *options,
                         struct err *err);
/* Refuses the options that are not for a source of this kind. */
int model_options_check(const struct model_options *options, enum model_source_kind kind,
                        struct err *err);
/* Those that a worker is loaded by, as text to compare, which the caller frees. */
char *model_options_load_text(const struct model_options *options);
struct json *model_options_to_json(const struct model_options *options);

struct json *assignment_to_json(const struct assignment *assignment);
/* Reads that, or a row of the database. */
int assignment_from_json(const struct json *json, struct assignment *assignment, struct err *err);

void assignment_save(const struct assignment *assignment, db_done_fn *done, void *context);
void assignment_delete(const char *name, db_done_fn *done, void *context);
/* Every row, oldest first: for start-up only. */
struct json *assignment_rows(struct err *err);
