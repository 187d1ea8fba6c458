#include "models/pull.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/card/vllm.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/split_name.h"
#include "lib/common/units.h"
#include "models/convert/checkpoint.h"
#include "models/convert/convert.h"
#include "models/digest.h"
#include "models/disk.h"
#include "models/gguf/inspect.h"
#include "models/hub/fetch.h"

/* A user's larger file is known by its size and time alone: hashing it would delay serving. */
#define MAX_HASHED_LOCAL_BYTES (256 * MIB)

struct pull {
    const char *data_dir;
    char *folder;
    struct model_source source;
    struct card card;
    struct buf tokenizer_json; /* the source's own, or empty */
    struct progress progress;
    bool wants_safetensors;
};

/* Returns a descriptor that holds the name's lock until it is closed, or the process dies. */
static int lock_name(const char *data_dir, const char *name, struct err *err)
{
    char *folder = xasprintf("%s/run/models", data_dir);
    char *path = xasprintf("%s/.%s.lock", folder, name);
    int fd = -1;
    if (folder_create(folder, err) == 0 &&
        (fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0)
        err_set_errno(err, "cannot create %s", path);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        log_info("waiting for another pull of %s", name);
        job_report_waiting();
        flock(fd, LOCK_EX);
    }
    free(path);
    free(folder);
    return fd;
}

static bool has_its_files(const struct card *card)
{
    bool whole = disk_file_bytes(card->path) == card->file_bytes &&
                 (!card->tokenizer_path[0] || file_exists(card->tokenizer_path));
    for (int part = 2; whole && part <= split_name_parse(card->path).n_parts; part++) {
        char *path = split_name_of_part(card->path, part);
        whole = file_exists(path);
        free(path);
    }
    return whole;
}

static int hash_gguf(struct pull *pull, const struct card *card, char hash[DIGEST_HEX_SIZE],
                     struct err *err)
{
    struct digest digest = {0};
    digest_start_sha256(&digest);
    int rc = digest_add_file(&digest, card->path, &pull->progress, err) < 0 ? -1 : 0;
    digest_finish(&digest, hash);
    return rc;
}

/* A copied data directory has new times, and must still work without a network. */
static bool is_intact(struct pull *pull, const struct card *card)
{
    char hash[DIGEST_HEX_SIZE];
    struct err ignored;
    if (!has_its_files(card))
        return false;
    if (disk_modified_ms(card->path) == card->modified_ms)
        return true;
    if (!card->sha256[0])
        return false;
    progress_phase(&pull->progress, PHASE_LOADING, card->file_bytes, "checking the file");
    return hash_gguf(pull, card, hash, &ignored) == 0 && str_eq(hash, card->sha256);
}

static bool is_made_from(const struct card *card, const struct model_source *source)
{
    struct model_source its;
    struct err ignored;
    if (source->kind == SOURCE_GGUF)
        return str_eq(card->path, source->location);
    return model_source_parse(card->source, &its, &ignored) == 0 &&
           str_eq(its.location, source->location) &&
           str_eq(its.quantization, source->quantization) &&
           (source->kind == SOURCE_HUB ||
            !checkpoint_changed_since(source->location, card->modified_ms));
}

static void remove_in_folder(const struct pull *pull, const char *name)
{
    struct err ignored;
    char *path = xasprintf("%s/%s", pull->folder, name);
    file_remove_tree(path, &ignored);
    free(path);
}

/* Frees the room of the model that had this name, unless the file is the user's own. */
static void remove_replaced(const struct pull *pull, const struct card *old)
{
    char *its_folder = path_folder(old->path);
    bool is_ours = str_eq(its_folder, pull->folder) &&
                   !str_eq(path_base_name(old->source), path_base_name(old->path));
    free(its_folder);
    if (!is_ours || str_eq(path_base_name(old->path), path_base_name(pull->card.path)))
        return;
    for (int part = 1; part <= split_name_parse(old->path).n_parts; part++) {
        char *name = split_name_of_part(path_base_name(old->path), part);
        remove_in_folder(pull, name);
        free(name);
    }
}

static int hash_if_small(struct pull *pull, struct err *err)
{
    if (pull->card.sha256[0] || pull->card.file_bytes > MAX_HASHED_LOCAL_BYTES)
        return 0;
    return hash_gguf(pull, &pull->card, pull->card.sha256, err);
}

static int write_card(struct pull *pull, struct err *err)
{
    struct card *card = &pull->card;
    struct buf *tokenizer = &pull->tokenizer_json;
    progress_phase(&pull->progress, PHASE_LOADING, 0, "checking the file");
    if (inspect_gguf(card, tokenizer->len ? NULL : tokenizer, err) < 0 ||
        hash_if_small(pull, err) < 0 || folder_create(pull->folder, err) < 0)
        return -1;
    if (tokenizer->len) {
        snprintf(card->tokenizer_path, sizeof card->tokenizer_path, "%s/tokenizer.json",
                 pull->folder);
        if (disk_disown(card->tokenizer_path, err) < 0 ||
            file_publish(card->tokenizer_path, tokenizer->data, tokenizer->len, PUBLISH_DURABLE,
                         err) < 0)
            return -1;
    } else {
        progress_warn(&pull->progress,
                      "%s has a vocabulary with no tokenizer.json form, so plugins "
                      "that ask for one cannot use it",
                      card->name);
    }
    return card_write(pull->data_dir, card, err);
}

/* Converts the folder unless there is a GGUF already, and takes its tokenizer.json if it has one.
 */
static int use_checkpoint(struct pull *pull, const char *folder, struct err *err)
{
    if (!pull->card.path[0] &&
        convert_folder(folder, &pull->source, pull->folder, &pull->progress, &pull->card, err) < 0)
        return -1;
    return checkpoint_read_text(folder, "tokenizer.json", TOKENIZER_MAX_BYTES,
                                &pull->tokenizer_json, err);
}

static int use_hub(struct pull *pull, struct err *err)
{
    struct fetched fetched;
    if (hub_fetch(pull->data_dir, &pull->source, pull->folder, &pull->progress, &fetched, err) < 0)
        return -1;
    STR_COPY(pull->card.path, fetched.gguf_path);
    STR_COPY(pull->card.sha256, fetched.sha256);
    char *folder = xasprintf("%s/" CHECKPOINT_FOLDER, pull->folder);
    int rc = use_checkpoint(pull, folder, err);
    free(folder);
    return rc;
}

static int get_gguf(struct pull *pull, struct err *err)
{
    if (pull->source.kind == SOURCE_HUB)
        return use_hub(pull, err);
    if (pull->source.kind == SOURCE_SAFETENSORS)
        return use_checkpoint(pull, pull->source.location, err);
    STR_COPY(pull->card.path, pull->source.location);
    return 0;
}

/* Those that a conversion has just used are not downloaded again. */
static int add_safetensors(struct pull *pull, struct err *err)
{
    struct model_source source = pull->source;
    char *fetched = xasprintf("%s/" CHECKPOINT_FOLDER, pull->folder);
    char *kept = xasprintf("%s/" SAFETENSORS_FOLDER, pull->folder);
    int rc = 0;
    if (source.entry && source.entry->safetensors)
        STR_COPY(source.location, source.entry->safetensors);
    if (!is_folder(kept))
        rc = hub_fetch_safetensors(pull->data_dir, &source, pull->folder, &pull->progress, err) < 0
                 ? -1
                 : folder_replace(fetched, kept, err);
    free(kept);
    free(fetched);
    return rc;
}

/* Also after a pull that was killed at its very end. */
static int settle_checkpoint(struct pull *pull, struct err *err)
{
    if (pull->source.kind != SOURCE_HUB)
        return 0;
    if (pull->wants_safetensors && add_safetensors(pull, err) < 0)
        return -1;
    remove_in_folder(pull, CHECKPOINT_FOLDER);
    return 0;
}

static int keep_card(struct pull *pull, struct card *old, struct err *err)
{
    int64_t modified_ms = disk_modified_ms(old->path);
    bool is_current = str_eq(old->source, pull->card.source) && old->modified_ms == modified_ms;
    if (old->is_outdated) {
        is_current = old->is_outdated = false;
        if (inspect_gguf(old, NULL, err) < 0)
            return -1;
    }
    STR_COPY(old->source, pull->card.source);
    old->modified_ms = modified_ms;
    pull->card = *old;
    if (settle_checkpoint(pull, err) < 0)
        return -1;
    return is_current ? 0 : card_write(pull->data_dir, old, err);
}

static int pull_locked(struct pull *pull, struct err *err)
{
    struct card old;
    bool had_card = card_read(pull->data_dir, pull->card.name, &old, err) == 0;
    if (!had_card && err->code == ERR_CONFLICT)
        return -1;
    if (!had_card || !is_intact(pull, &old))
        remove_in_folder(pull, "card.json");
    else if (is_made_from(&old, &pull->source))
        return keep_card(pull, &old, err);

    if (pull->source.entry)
        STR_COPY(pull->card.licence, pull->source.entry->licence);
    if (get_gguf(pull, err) < 0)
        return -1;
    remove_in_folder(pull, SAFETENSORS_FOLDER); /* of the model that had this name */
    if (write_card(pull, err) < 0)
        return -1;
    if (had_card)
        remove_replaced(pull, &old);
    return settle_checkpoint(pull, err);
}

int pull_model(const struct pull_request *request)
{
    struct pull pull = {.data_dir = request->data_dir, .wants_safetensors = request->safetensors};
    struct err err;
    int rc = model_source_parse(request->source, &pull.source, &err);
    const char *name = request->name ? request->name : pull.source.name;
    int lock = -1;
    /* Without a name and its lock there is no status file to put the failure in. */
    if ((rc < 0 && !request->name) || model_name_check(name, &err) < 0 ||
        (lock = lock_name(request->data_dir, name, &err)) < 0) {
        log_error("%s", err.message);
        return -1;
    }

    STR_COPY(pull.card.name, name);
    STR_COPY(pull.card.source, request->source);
    pull.folder = model_folder(request->data_dir, name);
    progress_start(&pull.progress, request->data_dir, name, request->terminal);
    if (rc == 0)
        rc = pull_locked(&pull, &err);
    progress_finish(&pull.progress, rc < 0 ? &err : NULL);
    if (rc == 0)
        log_info("%s is on disk: %s %s, %s, in %s", name, pull.card.architecture,
                 pull.card.quantization, format_size(pull.card.shape.weight_bytes).text,
                 pull.card.path);
    buf_release(&pull.tokenizer_json);
    free(pull.folder);
    close(lock);
    return rc;
}

int pull_preview(const char *text, struct card *card, struct err *err)
{
    struct model_source source;
    if (model_source_parse(text, &source, err) < 0)
        return -1;
    if (source.kind == SOURCE_HUB)
        return fail_invalid(err, "%s is not on this disk" REMEDY "pull it first", text);
    if (source.kind == SOURCE_SAFETENSORS)
        return convert_preview(&source, card, err);
    STR_COPY(card->path, source.location);
    return inspect_gguf(card, NULL, err);
}
