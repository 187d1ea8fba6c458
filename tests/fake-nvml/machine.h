/* The machine that the fake driver reports: the JSON file that FAKE_NVML_FILE names, read once.
 * tests/support/fake-gpus.js writes it and lists its keys. */
#pragma once

#include "lib/common/json.h"

const struct json *fake_machine(void);
/* NULL past the last one. */
const struct json *fake_gpu(size_t index);
