/* The CPU and the host's memory, as far as this process may use them. */
#pragma once

#include "lib/plan/devices.h"

/* `root` goes before /proc and /sys: "" for the real ones. What cannot be read is left out. */
void cpu_probe(const char *root, struct cpu_device *cpu);
