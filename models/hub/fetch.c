#include "models/hub/fetch.h"

#include <stdio.h>

#include "lib/common/file.h"
#include "lib/common/split_name.h"
#include "models/convert/checkpoint.h"
#include "models/convert/convert.h"
#include "models/convert/safetensors.h"
#include "models/disk.h"
#include "models/hub/choose.h"
#include "models/hub/download.h"

struct wanted {
    const struct hub_file *file;
    char *path;
};

struct fetch {
    const struct model_source *source;
    struct downloader downloader;
    struct hub_listing listing;
    char *checkpoint_folder;
    struct wanted *wanted; /* the next batch */
    size_t n_wanted;
};

static void want_in_checkpoint(struct fetch *fetch, const struct hub_file *file)
{
    if (file)
        *ARRAY_PUSH(fetch->wanted, fetch->n_wanted) =
            (struct wanted){file, xasprintf("%s/%s", fetch->checkpoint_folder, file->path)};
}

static int64_t wanted_bytes(const struct fetch *fetch)
{
    int64_t total = 0;
    for (size_t i = 0; i < fetch->n_wanted; i++)
        total += fetch->wanted[i].file->size;
    return total;
}

static void forget_wanted(struct fetch *fetch)
{
    while (fetch->n_wanted)
        free(fetch->wanted[--fetch->n_wanted].path);
}

static int check_sizes(const struct fetch *fetch, struct err *err)
{
    for (size_t i = 0; i < fetch->n_wanted; i++) {
        const struct hub_file *file = fetch->wanted[i].file;
        if (file->size > HUB_MAX_FILE_BYTES)
            return fail_as(err, ERR_MODEL_INVALID,
                           "%s has %.1f GB, and the hub serves a file over 50 GB only through its "
                           "Xet protocol" REMEDY "choose a "
                           "smaller or split quantization, or fetch it with `hf download %s %s` "
                           "and add the file",
                           file->path, (double)file->size / 1e9, fetch->source->location,
                           file->path);
    }
    return 0;
}

/* Downloads the batch, once it is clear that the disk holds it and `later_bytes` more. */
static int get_wanted(struct fetch *fetch, int64_t later_bytes, struct err *err)
{
    const struct downloader *downloader = &fetch->downloader;
    int64_t missing = later_bytes;
    for (size_t i = 0; i < fetch->n_wanted; i++)
        missing += download_bytes_missing(downloader, fetch->wanted[i].file, fetch->wanted[i].path);
    int rc = check_sizes(fetch, err) < 0 ? -1 : disk_check_room(downloader->folder, missing, err);
    for (size_t i = 0; i < fetch->n_wanted && rc == 0; i++) {
        char *folder = path_folder(fetch->wanted[i].path);
        rc = folder_create(folder, err);
        if (rc == 0)
            rc = download_file(downloader, fetch->wanted[i].file, fetch->wanted[i].path, err);
        free(folder);
    }
    forget_wanted(fetch);
    return rc;
}

static int get_model_files(struct fetch *fetch, int64_t later_bytes, struct err *err)
{
    progress_phase(fetch->downloader.progress, PHASE_DOWNLOADING, wanted_bytes(fetch), "");
    return get_wanted(fetch, later_bytes, err);
}

static int fail_incomplete(const struct fetch *fetch, const char *missing, struct err *err)
{
    return fail_as(err, ERR_MODEL_INVALID,
                   "%s lacks %s" REMEDY "choose another repository of the model",
                   fetch->source->location, missing);
}

static int fetch_gguf(struct fetch *fetch, const struct hub_file *first, struct fetched *fetched,
                      struct err *err)
{
    for (int part = 1; part <= split_name_parse(first->path).n_parts; part++) {
        char *name = split_name_of_part(first->path, part);
        const struct hub_file *file = hub_listing_find(&fetch->listing, name);
        int rc = file ? 0 : fail_incomplete(fetch, name, err);
        if (file)
            *ARRAY_PUSH(fetch->wanted, fetch->n_wanted) = (struct wanted){
                file, xasprintf("%s/%s", fetch->downloader.folder, path_base_name(name))};
        free(name);
        if (rc < 0)
            return -1;
    }
    snprintf(fetched->gguf_path, sizeof fetched->gguf_path, "%s/%s", fetch->downloader.folder,
             path_base_name(first->path));
    if (strlen(first->hash) == DIGEST_HEX_SIZE - 1)
        STR_COPY(fetched->sha256, first->hash);
    want_in_checkpoint(fetch, hub_listing_find(&fetch->listing, "tokenizer.json"));
    return get_model_files(fetch, 0, err);
}

static int want_shards(struct fetch *fetch, struct err *err)
{
    struct shard_names shards = {0};
    int rc = shard_names_read(fetch->checkpoint_folder, &shards, err);
    for (size_t i = 0; i < shards.count && rc == 0; i++) {
        const struct hub_file *file = hub_listing_find(&fetch->listing, shards.names[i]);
        rc = file ? 0 : fail_incomplete(fetch, shards.names[i], err);
        want_in_checkpoint(fetch, file);
    }
    shard_names_release(&shards);
    return rc;
}

/* The small files come first, so that a model that cannot be converted costs no gigabytes. */
static int fetch_checkpoint(struct fetch *fetch, bool to_convert, struct err *err)
{
    for (const char *const *name = checkpoint_files; *name; name++)
        want_in_checkpoint(fetch, hub_listing_find(&fetch->listing, *name));
    double growth = 0;
    if (get_wanted(fetch, 0, err) < 0 ||
        (to_convert &&
         convert_foresee(fetch->checkpoint_folder, fetch->source, &growth, err) < 0) ||
        want_shards(fetch, err) < 0)
        return -1;
    return get_model_files(fetch, (int64_t)(growth * (double)wanted_bytes(fetch)), err);
}

static int fail_no_model(const struct fetch *fetch, struct err *err)
{
    struct buf offered = {0};
    hub_name_quantizations(&fetch->listing, &offered);
    if (offered.len)
        err_set(err, ERR_MODEL_NOT_FOUND,
                "%s has no %s file" REMEDY "put one of these after the colon: %s",
                fetch->source->location, fetch->source->quantization, buf_str(&offered));
    else
        err_set(err, ERR_MODEL_INVALID,
                "%s has neither a GGUF file nor model.safetensors" REMEDY
                "look for a repository of the "
                "same model whose name ends in -GGUF",
                fetch->source->location);
    buf_release(&offered);
    return -1;
}

/* An unfinished pull of another repository under this name may have left files behind. */
static void remove_unlisted(const struct fetch *fetch)
{
    for (const char *const *name = checkpoint_files; *name; name++) {
        struct err ignored;
        char *path = xasprintf("%s/%s", fetch->checkpoint_folder, *name);
        if (!hub_listing_find(&fetch->listing, *name))
            file_remove_tree(path, &ignored);
        free(path);
    }
}

/* Without `fetched`, only safetensors will do. */
static int fetch_listed(struct fetch *fetch, struct fetched *fetched, struct err *err)
{
    const struct hub_file *gguf =
        fetched ? hub_choose_gguf(&fetch->listing, fetch->source->quantization) : NULL;
    if (!gguf && !hub_listing_find(&fetch->listing, SAFETENSORS_SINGLE) &&
        !hub_listing_find(&fetch->listing, SAFETENSORS_INDEX))
        return fetched ? fail_no_model(fetch, err)
                       : fail_as(err, ERR_MODEL_INVALID,
                                 "%s has no safetensors, which vLLM needs" REMEDY
                                 "add the repository that the GGUF was made from, or set the "
                                 "engine to auto",
                                 fetch->source->location);
    if (folder_create(fetch->downloader.folder, err) < 0)
        return -1;
    remove_unlisted(fetch);
    return gguf ? fetch_gguf(fetch, gguf, fetched, err) : fetch_checkpoint(fetch, fetched, err);
}

int hub_fetch(const char *data_dir, const struct model_source *source, const char *folder,
              struct progress *progress, struct fetched *fetched, struct err *err)
{
    struct hub hub;
    struct fetch fetch = {
        .source = source,
        .downloader = {&hub, source->location, folder, progress},
        .checkpoint_folder = xasprintf("%s/" CHECKPOINT_FOLDER, folder),
    };
    if (fetched)
        *fetched = (struct fetched){0};
    progress_phase(progress, PHASE_DOWNLOADING, 0, "asking the hub for the model's files");
    int rc = hub_open(&hub, data_dir, err);
    if (rc == 0)
        rc = hub_list(&hub, source->location, progress, &fetch.listing, err);
    if (rc == 0)
        rc = fetch_listed(&fetch, fetched, err);
    forget_wanted(&fetch);
    free(fetch.wanted);
    free(fetch.checkpoint_folder);
    hub_listing_release(&fetch.listing);
    hub_close(&hub);
    return rc;
}

int hub_fetch_safetensors(const char *data_dir, const struct model_source *source,
                          const char *folder, struct progress *progress, struct err *err)
{
    return hub_fetch(data_dir, source, folder, progress, NULL, err);
}
