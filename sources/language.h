/* What a file is written in, by its name or its #! line. */
#pragma once

/* NULL for prose, data and anything unknown. Case does not matter. */
const char *language_of_name(const char *path);
const char *language_of_script(const char *text);
