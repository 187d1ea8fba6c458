#include "lib/card/architecture.h"

#include <stdio.h>

static const struct architecture architectures[N_ARCHITECTURES] = {
    {"llama", ARCH_LLAMA, .is_trainable = true, .rotates_neighbours = true},
    {"qwen2", ARCH_QWEN2, .is_trainable = true},
    {"qwen3", ARCH_QWEN3, .is_trainable = true, .norms_heads = true},
    {"granite", ARCH_GRANITE, .is_trainable = true, .rotates_neighbours = true,
     .has_multipliers = true},
    {"bert", ARCH_BERT, .is_trainable = false},
};

const struct architecture *architecture_find(const char *name)
{
    for (size_t i = 0; i < N_ARCHITECTURES; i++)
        if (str_eq(architectures[i].name, name))
            return &architectures[i];
    return NULL;
}

struct architecture_names architecture_names(bool trainable_only)
{
    const char *chosen[N_ARCHITECTURES];
    size_t count = 0, len = 0;
    for (size_t i = 0; i < N_ARCHITECTURES; i++)
        if (!trainable_only || architectures[i].is_trainable)
            chosen[count++] = architectures[i].name;
    struct architecture_names names = {""};
    for (size_t i = 0; i < count && len < sizeof names.text; i++)
        len += snprintf(names.text + len, sizeof names.text - len, "%s%s",
                        i == 0          ? ""
                        : i + 1 < count ? ", "
                                        : " or ",
                        chosen[i]);
    return names;
}
