/* Makes a model's text into a suggestion: ends it within its line or block, at the place where the
 * text after the cursor follows best, and before it repeats that text or itself. It reads byte by
 * byte, so the outcome does not depend on how the text was cut into tokens, and what it once calls
 * safe is never taken back. */
#pragma once

#include "lib/prompt/cursor.h"
#include "lib/worker/result.h"

struct cleaner;

/* Both must outlive it. With `indent_only` it applies the `min_indent` and no other rule. */
struct cleaner *cleaner_new(const struct cursor *cursor, const struct task *task, bool indent_only);
void cleaner_free(struct cleaner *cleaner);

/* Takes whole characters, with LF line endings. Does nothing once finished. */
void cleaner_add(struct cleaner *cleaner, struct span text);
/* The text has ended for this reason. `at_line_end` says that a newline would have come next. */
void cleaner_end(struct cleaner *cleaner, enum finish_reason reason, bool at_line_end);

/* The start of the suggestion that is certain: all of it, once finished. */
struct span cleaner_safe_text(const struct cleaner *cleaner);
bool cleaner_finished(const struct cleaner *cleaner, enum finish_reason *reason);
