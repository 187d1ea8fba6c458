/* Puts the settings that `kennel login` got into a tool's own file, and loses nothing of that. */
#pragma once

#include "lib/common/err.h"

/* `file` is as the server names it: "~/.codex/config.toml". JSON is merged into what is there, and
 * any other file must hold only comments. The old one is kept as NAME.before-kennel. */
int login_file_write(const char *file, const char *settings, struct err *err);
