/* Keeps excluded files out of what a client sends, before any model or memory sees it. */
#pragma once

#include "lib/worker/task.h"

/* Takes the files that `exclusions` cover out of the task: snippets, the sections of a prompt that
 * a plugin laid out itself, a chat's code blocks, and the results of tool calls that name one.
 * False if the file being completed is excluded, and so the task must not run. For any thread. */
bool screen_task(const struct json *exclusions, struct task *task);
