/* Which of a repository's GGUF files to take. */
#pragma once

#include "models/hub/listing.h"

/* The hub gives a larger file only through its Xet protocol. */
#define HUB_MAX_FILE_BYTES INT64_C(50000000000)

/* The GGUF (or its first part) whose name says `quantization`, in any case; for "", the best of
 * those on offer, Q8_0 first. NULL where there is none. */
const struct hub_file *hub_choose_gguf(const struct hub_listing *listing, const char *quantization);
/* Appends the quantizations on offer, as "Q4_K_M, Q8_0". */
void hub_name_quantizations(const struct hub_listing *listing, struct buf *out);
