#include "lib/kernels/choose.h"

#include <ggml-cpu.h>
#include <strings.h>

#include "lib/common/base.h"
#include "lib/kernels/ggml_abi.h"

struct kernels_host kernels_detect_host(void)
{
    return (struct kernels_host){
        .setting = getenv("KENNEL_KERNELS"),
        .ggml_release = ggml_version(),
        .engine_has_avx512 = ggml_cpu_has_avx512(),
        .avx2 = kernels_avx2(),
        .avx512 = kernels_avx512(),
    };
}

static bool setting_is(const struct kernels_host *host, const char *value)
{
    return host->setting && strcasecmp(host->setting, value) == 0;
}

const struct isa *kernels_choose(const struct kernels_host *host, const char **warning)
{
    *warning = NULL;
    if (setting_is(host, "off"))
        return NULL;
    if (!str_eq(host->ggml_release, GGML_ABI_RELEASE)) {
        if (!str_empty(host->setting))
            *warning = "the kernels need ggml " GGML_ABI_RELEASE;
        return NULL;
    }
    if (setting_is(host, "avx2") || setting_is(host, "avx512")) {
        const struct isa *wanted = setting_is(host, "avx2") ? host->avx2 : host->avx512;
        if (wanted)
            return wanted;
        *warning = "this CPU lacks those instructions";
    } else if (!str_empty(host->setting)) {
        *warning = "it must be off, avx2 or avx512";
    }
    if (host->engine_has_avx512)
        return NULL;
    return host->avx512 ? host->avx512 : host->avx2;
}
