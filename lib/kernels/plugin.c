/* The back end as a file that another ggml program loads through GGML_BACKEND_PATH. */
#include <ggml-backend.h>

#include "lib/kernels/kernels.h"

ggml_backend_reg_t ggml_backend_init(void);

/* With NULL, the program goes on with its own kernels. */
ggml_backend_reg_t ggml_backend_init(void)
{
    return kernels_registry_entry();
}
