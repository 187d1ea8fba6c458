/* Clients' mistakes that only the server can see, such as TLS sent to the plain port. Each stays in
 * the status for an hour after it last happened, and becomes an event when it first appears. */
#pragma once

#include "lib/common/json.h"

/* `kind` is a literal. */
void warning_raise(const char *kind, const char *format, ...) PRINTF_LIKE(2, 3);
/* [{"kind", "message", "count", "time_ms"}] */
struct json *warnings_json(void);
