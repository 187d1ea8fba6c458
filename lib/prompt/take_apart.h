/* Undoes a client's own FIM template, so that its requests gain from the one builder too. */
#pragma once

#include "lib/prompt/fim_family.h"
#include "lib/worker/task.h"

/* Turns a raw task whose prompt is plain FIM in the family's markers, with or without repository
 * sections, into a fill, and returns true. Tokens and markers that the files name are their text.
 * Any other task is left as it is: an exact one, one in another order or another family's markers,
 * and a next-edit prompt. `family` may be NULL. */
bool take_apart_raw(const struct fim_family *family, struct task *task);

/* Continue writes Qwen's repository sections into the prefix of a fill, whatever the model. This
 * moves them to the snippets and the path, unless the task is exact. */
void take_apart_leaked_sections(struct task *task);
