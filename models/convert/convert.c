#include "models/convert/convert.h"

#include <fcntl.h>
#include <llama.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/common/file.h"
#include "models/convert/vocabulary.h"
#include "models/convert/writer.h"
#include "models/disk.h"
#include "models/gguf/inspect.h"

/* The first is the default. */
static const struct target {
    const char *name;
    enum ggml_type type;
    enum llama_ftype file_type;
} targets[] = {
    {"Q8_0", GGML_TYPE_Q8_0, LLAMA_FTYPE_MOSTLY_Q8_0},
    {"F16", GGML_TYPE_F16, LLAMA_FTYPE_MOSTLY_F16},
    {"F32", GGML_TYPE_F32, LLAMA_FTYPE_ALL_F32},
};

struct conversion {
    const struct model_source *source;
    const struct target *target;
    struct gguf_context *gguf;
    struct hyperparameters figures;
    int stored_value_bytes;
    struct safetensors files;
    struct layout layout;
    int64_t file_bytes;
};

static int choose_target(struct conversion *conversion, struct err *err)
{
    const char *asked = conversion->source->quantization;
    for (size_t i = 0; i < ARRAY_LEN(targets); i++)
        if (!asked[0] || str_eq(asked, targets[i].name)) {
            conversion->target = &targets[i];
            return 0;
        }
    return fail_invalid(err,
                        "Kennel converts to Q8_0, F16 or F32, not to %s" REMEDY
                        "ask for one of those, "
                        "or use a GGUF of the model",
                        asked);
}

static void set_general_keys(const struct conversion *conversion, const char *licence)
{
    struct gguf_context *gguf = conversion->gguf;
    gguf_set_val_str(gguf, "general.type", "model");
    gguf_set_val_str(gguf, "general.name", conversion->source->name);
    gguf_set_val_u32(gguf, "general.file_type", conversion->target->file_type);
    gguf_set_val_u32(gguf, "general.quantization_version", GGML_QNT_VERSION);
    if (licence[0])
        gguf_set_val_str(gguf, "general.license", licence);
}

/* What the makers set for sampling. */
static void set_sampling_keys(struct gguf_context *gguf, const struct json *config)
{
    static const char *const names[][2] = {
        {"temperature", "general.sampling.temp"},
        {"top_p", "general.sampling.top_p"},
        {"min_p", "general.sampling.min_p"},
        {"repetition_penalty", "general.sampling.penalty_repeat"},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (json_type(json_get(config, names[i][0])) == JSON_NUMBER)
            gguf_set_val_f32(gguf, names[i][1], (float)json_number(config, names[i][0], 0));
    if (json_int(config, "top_k", -1) >= 0)
        gguf_set_val_i32(gguf, "general.sampling.top_k",
                         (int32_t)MIN(json_int(config, "top_k", 0), INT32_MAX));
}

/* Fills the GGUF's metadata. */
static int describe(struct conversion *conversion, const char *folder, struct err *err)
{
    struct checkpoint checkpoint = {0};
    conversion->gguf = gguf_init_empty();
    bool failed =
        choose_target(conversion, err) < 0 || checkpoint_read(&checkpoint, folder, err) < 0 ||
        architecture_read(&checkpoint, &conversion->figures, conversion->gguf, err) < 0 ||
        vocabulary_convert(&checkpoint,
                           conversion->figures.n_vocab * (conversion->figures.reranks ? 2 : 1),
                           conversion->gguf, err) < 0;
    if (!failed) {
        set_general_keys(conversion, checkpoint.licence);
        set_sampling_keys(conversion->gguf, checkpoint.generation_config);
    }
    const char *stored =
        json_str(checkpoint.config, "dtype", json_str(checkpoint.config, "torch_dtype", ""));
    conversion->stored_value_bytes = str_eq(stored, "float32") ? 4 : 2;
    checkpoint_release(&checkpoint);
    return failed ? -1 : 0;
}

/* Completes the GGUF's header. */
static int prepare(struct conversion *conversion, const char *folder, struct err *err)
{
    if (describe(conversion, folder, err) < 0 ||
        safetensors_open(&conversion->files, folder, err) < 0 ||
        layout_plan(&conversion->layout, &conversion->figures, &conversion->files,
                    conversion->target->type, err) < 0)
        return -1;
    conversion->file_bytes = writer_declare_tensors(conversion->gguf, &conversion->layout);
    return 0;
}

/* Releases the conversion, and passes `rc` on. */
static int finish(struct conversion *conversion, int rc, struct err *err)
{
    layout_release(&conversion->layout);
    safetensors_close(&conversion->files);
    gguf_free(conversion->gguf);
    return rc < 0 ? fail_within(err, "cannot convert %s", conversion->source->location) : 0;
}

int convert_foresee(const char *folder, const struct model_source *source, double *growth,
                    struct err *err)
{
    struct conversion conversion = {.source = source};
    int rc = describe(&conversion, folder, err);
    if (rc == 0) {
        enum ggml_type type = conversion.target->type;
        *growth = (double)ggml_type_size(type) / (double)ggml_blck_size(type) /
                  conversion.stored_value_bytes;
    }
    return finish(&conversion, rc, err);
}

static int write_all_of(const struct conversion *conversion, struct gguf_output *output,
                        struct err *err)
{
    int rc = writer_write_header(output, conversion->gguf, err);
    for (size_t i = 0; i < conversion->layout.count && rc == 0; i++) {
        progress_detail(output->progress, conversion->layout.tensors[i].name);
        rc = writer_write_tensor(output, &conversion->layout.tensors[i], err);
    }
    return rc;
}

static int write_file(const struct conversion *conversion, const char *out_folder,
                      struct progress *progress, struct card *card, struct err *err)
{
    snprintf(card->path, sizeof card->path, "%s/model-%s.gguf", out_folder,
             conversion->target->name);
    char *partial_path = xasprintf("%s.partial", card->path);
    struct gguf_output output = {.path = partial_path, .progress = progress};
    output.fd = open(partial_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int rc = output.fd < 0 ? fail_errno(err, "cannot create %s", partial_path)
                           : disk_check_room(out_folder, conversion->file_bytes, err);
    if (rc == 0) {
        progress_phase(progress, PHASE_CONVERTING, conversion->file_bytes, "");
        digest_start_sha256(&output.digest);
        rc = write_all_of(conversion, &output, err);
        digest_finish(&output.digest, card->sha256);
    }
    if (rc == 0)
        rc = disk_commit(output.fd, partial_path, card->path, err);
    if (output.fd >= 0)
        close(output.fd);
    unlink(partial_path);
    free(partial_path);
    return rc;
}

int convert_folder(const char *folder, const struct model_source *source, const char *out_folder,
                   struct progress *progress, struct card *card, struct err *err)
{
    struct conversion conversion = {.source = source};
    progress_phase(progress, PHASE_CONVERTING, 0, "reading the vocabulary");
    bool failed = prepare(&conversion, folder, err) < 0 || folder_create(out_folder, err) < 0 ||
                  write_file(&conversion, out_folder, progress, card, err) < 0;
    return finish(&conversion, failed ? -1 : 0, err);
}

/* Inspection reads no weights, so it gets the header in a memory file that is all holes.
 */
static int measure(const struct conversion *conversion, struct card *card, struct err *err)
{
    struct gguf_output output = {.fd = memfd_create("gguf", MFD_CLOEXEC), .path = "a memory file"};
    if (output.fd < 0)
        return fail_errno(err, "cannot create %s", output.path);
    snprintf(card->path, sizeof card->path, "/proc/self/fd/%d", output.fd);
    int rc = writer_write_header(&output, conversion->gguf, err);
    if (rc == 0 && ftruncate(output.fd, conversion->file_bytes) < 0)
        rc = fail_errno(err, "cannot extend %s", output.path);
    if (rc == 0)
        rc = inspect_gguf(card, NULL, err);
    close(output.fd);
    return rc;
}

int convert_preview(const struct model_source *source, struct card *card, struct err *err)
{
    struct conversion conversion = {.source = source};
    int rc = prepare(&conversion, source->location, err);
    return finish(&conversion, rc < 0 ? -1 : measure(&conversion, card, err), err);
}
