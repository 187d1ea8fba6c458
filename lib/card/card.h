/* A model's card: all that a program without the engine must know of it. kennel-models writes it
 * to models/NAME/card.json as its last step, so a card means that the model is whole. */
#pragma once

#include "lib/common/json.h"
#include "lib/plan/shape.h"

enum role { ROLE_COMPLETION, ROLE_CHAT, ROLE_EMBEDDING, ROLE_EDIT, N_ROLES };
#define ROLE_BIT(role) (1u << (role))

/* Those that answer at each keystroke, and so have the same needs. */
#define TYPING_ROLES (ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_EDIT))

const char *role_name(enum role role);
int role_from_name(const char *name, enum role *role, struct err *err);
/* A set of ROLE_BITs as a list of names, and back. */
struct json *roles_to_json(unsigned roles);
int roles_from_json(const struct json *names, unsigned *roles, struct err *err);

/* What of a model Kennel's own worker does not handle. */
enum misfit {
    MISFIT_NONE,         /* also for a card that was written before this was looked at */
    MISFIT_TOOLS,        /* its chat template, beyond plain turns */
    MISFIT_TEMPLATE,     /* its chat template at all */
    MISFIT_STATE,        /* it is hybrid or recurrent */
    MISFIT_ARCHITECTURE, /* the pinned libllama cannot load it, and its shape is an estimate */
    N_MISFITS
};

/* Holds no pointer, so it copies by assignment. An empty string means none or unknown. */
struct card {
    char name[128];
    char source[4096];         /* what the user asked for */
    char path[4096];           /* the GGUF, absolute in memory; the first one of a split model */
    char tokenizer_path[4096]; /* a Hugging Face tokenizer.json */
    char sha256[65];
    int64_t file_bytes;
    int64_t modified_ms; /* the GGUF's, to tell that a user's own file has changed */
    char architecture[64];
    char quantization[16]; /* "Q8_0" */
    int64_t n_parameters;
    char licence[64];
    unsigned roles;        /* those that it can fill */
    char fim_family[32];   /* a name from lib/prompt/fim_family.h */
    char bos[64], eos[64]; /* as spelt in the vocabulary */
    bool has_chat_template;
    bool lists_tools; /* its template has a place for them */
    bool reasons;     /* its template has a place for reasoning */
    bool reranks;     /* it has the embedding role, but scores a text against a query */
    enum misfit misfit;
    bool is_outdated; /* Kennel has learnt families since, of which this model may be one */
    struct model_shape shape;
};

/* libllama gives every token the type of a pair's first text. So a converted reranker has each
 * token twice, the second time with the other type folded in, and this key says how many ids later.
 */
#define RERANK_OFFSET_KEY "kennel.second_text_offset"

/* DATA/models/NAME; the caller frees it. */
char *model_folder(const char *data_dir, const char *name);
/* ERR_NOT_FOUND where the model has no card yet, and ERR_CONFLICT for a newer Kennel's. */
int card_read(const char *data_dir, const char *name, struct card *card, struct err *err);
/* Paths inside the model's folder are stored relative, so that a data directory can move. */
int card_write(const char *data_dir, const struct card *card, struct err *err);
