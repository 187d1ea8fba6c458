/* The two clocks. Deadlines use the monotonic one; what people read, or files keep, the other. */
#pragma once

#include <stdint.h>

int64_t monotonic_us(void);
int64_t monotonic_ms(void);
/* Milliseconds since 1970. */
int64_t wall_ms(void);
/* Sleeps through signals. */
void sleep_ms(int64_t ms);
