#include "lib/card/card.h"

#include <stdio.h>

#include "lib/common/file.h"

/* Raised when a card's keys change their meaning. New keys need no new format. */
/* Raise it with a new row in lib/prompt/families.c, so that stored models are looked at again. */
#define CARD_FAMILIES 2
#define CARD_FORMAT 1
#define CARD_MAX_BYTES MIB

static const char *const role_names[N_ROLES] = {"completion", "chat", "embedding", "edit"};
static const char *const misfit_names[N_MISFITS] = {"none", "tools", "template", "state",
                                                    "architecture"};

const char *role_name(enum role role)
{
    return role_names[role];
}

int role_from_name(const char *name, enum role *role, struct err *err)
{
    int index = str_index(role_names, N_ROLES, name);
    if (index < 0)
        return fail_invalid(err,
                            "\"%.60s\" is not a role" REMEDY "use completion, chat or embedding",
                            name ? name : "");
    *role = index;
    return 0;
}

struct json *roles_to_json(unsigned roles)
{
    struct json *names = json_new_array();
    for (enum role role = 0; role < N_ROLES; role++)
        if (roles & ROLE_BIT(role))
            json_push(names, json_new_str(role_name(role)));
    return names;
}

int roles_from_json(const struct json *names, unsigned *roles, struct err *err)
{
    if (json_type(names) != JSON_ARRAY && json_type(names) != JSON_NULL)
        return fail_invalid(err, "roles must be a list, such as [\"completion\", \"chat\"]");
    unsigned found = 0;
    JSON_EACH (name, names) {
        enum role role;
        if (role_from_name(json_as_str(name, ""), &role, err) < 0)
            return -1;
        found |= ROLE_BIT(role);
    }
    *roles = found;
    return 0;
}

char *model_folder(const char *data_dir, const char *name)
{
    return xasprintf("%s/models/%s", data_dir, name);
}

static void read_path(char *out, size_t size, const char *stored, const char *folder)
{
    if (str_empty(stored) || stored[0] == '/')
        str_copy(out, size, stored);
    else
        snprintf(out, size, "%s/%s", folder, stored);
}

static const char *stored_path(const char *path, const char *folder)
{
    size_t len = strlen(folder);
    return str_starts_with(path, folder) && path[len] == '/' ? path + len + 1 : path;
}

static int card_from_json(const struct json *json, const char *folder, struct card *card,
                          struct err *err)
{
    int64_t format = json_int(json, "format", 0);
    if (format > CARD_FORMAT)
        return fail_as(err, ERR_CONFLICT,
                       "it has format %lld, and this Kennel reads up to %d" REMEDY "upgrade Kennel",
                       (long long)format, CARD_FORMAT);
    if (format < 1 || str_empty(json_str(json, "path", NULL)))
        return fail(err, "it is not a model's card" REMEDY "delete it, and pull the model again");

    STR_COPY(card->source, json_str(json, "source", ""));
    read_path(card->path, sizeof card->path, json_str(json, "path", ""), folder);
    read_path(card->tokenizer_path, sizeof card->tokenizer_path,
              json_str(json, "tokenizer_path", ""), folder);
    STR_COPY(card->sha256, json_str(json, "sha256", ""));
    card->file_bytes = json_int(json, "file_bytes", 0);
    card->modified_ms = json_int(json, "modified_ms", 0);
    STR_COPY(card->architecture, json_str(json, "architecture", ""));
    STR_COPY(card->quantization, json_str(json, "quantization", ""));
    card->n_parameters = json_int(json, "n_parameters", 0);
    STR_COPY(card->licence, json_str(json, "licence", ""));
    STR_COPY(card->fim_family, json_str(json, "fim_family", ""));
    STR_COPY(card->bos, json_str(json, "bos", ""));
    STR_COPY(card->eos, json_str(json, "eos", ""));
    card->has_chat_template = json_bool(json, "has_chat_template", false);
    /* An older card does not say, and this was the one such family that was known then. */
    card->reranks = json_bool(json, "reranks", false);
    card->reasons = json_bool(json, "reasons", str_eq(card->architecture, "qwen3"));
    card->lists_tools = json_bool(json, "lists_tools", false);
    card->misfit = MAX(0, str_index(misfit_names, N_MISFITS, json_str(json, "misfit", NULL)));
    card->is_outdated = json_int(json, "families", 0) < CARD_FAMILIES &&
                        (card->misfit == MISFIT_TOOLS || card->misfit == MISFIT_TEMPLATE ||
                         str_eq(card->fim_family, "starcoder"));
    if (roles_from_json(json_get(json, "roles"), &card->roles, err) < 0)
        return -1;
    return model_shape_from_json(json_get(json, "shape"), &card->shape, err);
}

static struct json *card_to_json(const struct card *card, const char *folder)
{
    struct json *json = json_new_object();
    json_set_int(json, "format", CARD_FORMAT);
    json_set_int(json, "families", card->is_outdated ? 0 : CARD_FAMILIES);
    json_set_str(json, "name", card->name);
    json_set_str(json, "source", card->source);
    json_set_str(json, "path", stored_path(card->path, folder));
    json_set_str(json, "tokenizer_path", stored_path(card->tokenizer_path, folder));
    json_set_str(json, "sha256", card->sha256);
    json_set_int(json, "file_bytes", card->file_bytes);
    json_set_int(json, "modified_ms", card->modified_ms);
    json_set_str(json, "architecture", card->architecture);
    json_set_str(json, "quantization", card->quantization);
    json_set_int(json, "n_parameters", card->n_parameters);
    json_set_str(json, "licence", card->licence);
    json_set(json, "roles", roles_to_json(card->roles));
    json_set_str(json, "fim_family", card->fim_family);
    json_set_str(json, "bos", card->bos);
    json_set_str(json, "eos", card->eos);
    json_set_bool(json, "has_chat_template", card->has_chat_template);
    json_set_bool(json, "lists_tools", card->lists_tools);
    json_set_bool(json, "reasons", card->reasons);
    json_set_bool(json, "reranks", card->reranks);
    json_set_str(json, "misfit", misfit_names[card->misfit]);
    json_set(json, "shape", model_shape_to_json(&card->shape));
    return json;
}

int card_read(const char *data_dir, const char *name, struct card *card, struct err *err)
{
    char *folder = model_folder(data_dir, name);
    char *path = xasprintf("%s/card.json", folder);
    struct json *json = json_parse_file(path, CARD_MAX_BYTES, err);
    int rc = json ? 0 : -1;

    *card = (struct card){0};
    STR_COPY(card->name, name);
    if (json && card_from_json(json, folder, card, err) < 0)
        rc = fail_as(err, err->code == ERR_CONFLICT ? ERR_CONFLICT : ERR_MODEL_INVALID,
                     "cannot use %s: %s", path, err->message);
    json_free(json);
    free(path);
    free(folder);
    return rc;
}

int card_write(const char *data_dir, const struct card *card, struct err *err)
{
    char *folder = model_folder(data_dir, card->name);
    char *path = xasprintf("%s/card.json", folder);
    struct json *json = card_to_json(card, folder);
    int rc = folder_create(folder, err);
    if (rc == 0)
        rc = json_publish(path, json, PUBLISH_DURABLE, err);
    json_free(json);
    free(path);
    free(folder);
    return rc;
}
