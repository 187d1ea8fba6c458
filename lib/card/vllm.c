#include "lib/card/vllm.h"

#include <unistd.h>

#include "lib/card/model_source.h"
#include "lib/common/file.h"

char *vllm_install_folder(const char *data_dir)
{
    return xasprintf("%s/engines/vllm", data_dir);
}

char *vllm_path(const char *data_dir)
{
    if (!str_empty(getenv(VLLM_VARIABLE)))
        return xasprintf("%s", getenv(VLLM_VARIABLE));
    char *folder = vllm_install_folder(data_dir), *path = xasprintf("%s/bin/vllm", folder);
    free(folder);
    return path;
}

bool vllm_is_present(const char *data_dir)
{
    char *path = vllm_path(data_dir);
    bool is_present = access(path, X_OK) == 0;
    free(path);
    return is_present;
}

char *vllm_weights_folder(const char *data_dir, const struct card *card)
{
    struct model_source source;
    struct err ignored;
    if (model_source_parse(card->source, &source, &ignored) == 0 &&
        source.kind == SOURCE_SAFETENSORS)
        return xstrdup(source.location);
    char *folder = model_folder(data_dir, card->name);
    char *path = xasprintf("%s/" SAFETENSORS_FOLDER, folder);
    free(folder);
    if (is_folder(path))
        return path;
    free(path);
    return NULL;
}

bool vllm_reads_file(const char *name)
{
    struct err ignored;
    return model_name_check(name, &ignored) == 0 &&
           (str_ends_with(name, ".safetensors") || str_ends_with(name, ".json") ||
            str_ends_with(name, ".jinja"));
}
