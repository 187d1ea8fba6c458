/* The back end as a file for LD_PRELOAD. llama-server would not see one in GGML_BACKEND_PATH, since
 * it looks for back ends only when none is linked in. */
#include "lib/kernels/kernels.h"

__attribute__((constructor)) static void register_on_load(void)
{
    kernels_register();
}
