#include "models/hub/choose.h"

#include <ctype.h>
#include <strings.h>

#include "lib/common/file.h"
#include "lib/common/split_name.h"

#define MAX_NAMES_BYTES 500

/* Kennel's kernels are quickest on Q8_0, which also loses least. */
static const char *const preferred[] = {"Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "F16", "BF16", "Q4_0"};

/* Repositories keep image projectors, calibration data and draft heads beside the model. */
static bool is_companion(const char *name)
{
    static const char *const heads[] = {"mtp-",    "eagle-",  "eagle3-",
                                        "dflash-", "dspark-", "draft-"};
    for (size_t i = 0; i < ARRAY_LEN(heads); i++)
        if (strncasecmp(name, heads[i], strlen(heads[i])) == 0)
            return true;
    return strcasestr(name, "mmproj") || strcasestr(name, "imatrix.") ||
           str_starts_with(name, "imatrix");
}

static bool is_model(const struct hub_file *file)
{
    const char *name = path_base_name(file->path);
    struct split_name split = split_name_parse(name);
    return name[split.stem_len] && name[0] != '.' && split.part == 1 && !is_companion(name);
}

/* Whether the stem has `word` as a whole: Q4_K is not in Q4_K_M, nor F16 in BF16. */
static bool has_word(const struct hub_file *file, const char *word)
{
    const char *name = path_base_name(file->path);
    size_t stem_len = split_name_parse(name).stem_len, len = strlen(word);
    for (size_t at = 0; at + len <= stem_len; at++)
        if (strncasecmp(name + at, word, len) == 0 &&
            (at == 0 || !isalnum((unsigned char)name[at - 1])) && strchr(".-", name[at + len]))
            return true;
    return false;
}

/* One that can be downloaded, then the shortest path: a whole file before its split copy, a plain
 * one before a variant. */
static bool is_better(const struct hub_file *file, const struct hub_file *best)
{
    bool fits = file->size <= HUB_MAX_FILE_BYTES;
    if (!best || fits != (best->size <= HUB_MAX_FILE_BYTES))
        return !best || fits;
    return strlen(file->path) < strlen(best->path);
}

static const struct hub_file *find(const struct hub_listing *listing, const char *word)
{
    const struct hub_file *best = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const struct hub_file *file = &listing->files[i];
        if (is_model(file) && (!word || has_word(file, word)) && is_better(file, best))
            best = file;
    }
    return best;
}

const struct hub_file *hub_choose_gguf(const struct hub_listing *listing, const char *quantization)
{
    if (quantization[0]) {
        const struct hub_file *file = find(listing, quantization);
        return !file && str_eq(quantization, "F16") ? find(listing, "FP16") : file;
    }
    for (size_t i = 0; i < ARRAY_LEN(preferred); i++) {
        const struct hub_file *file = find(listing, preferred[i]);
        if (file && file->size <= HUB_MAX_FILE_BYTES)
            return file;
    }
    return find(listing, NULL);
}

void hub_name_quantizations(const struct hub_listing *listing, struct buf *out)
{
    for (size_t i = 0; i < listing->count && out->len < MAX_NAMES_BYTES; i++) {
        if (!is_model(&listing->files[i]))
            continue;
        const char *name = path_base_name(listing->files[i].path);
        size_t end = split_name_parse(name).stem_len, start = end;
        while (start > 0 && !strchr(".-", name[start - 1]))
            start--;
        buf_printf(out, "%s%.*s", out->len ? ", " : "", (int)(end - start), name + start);
    }
}
