/* What Kennel knows of programming languages. Case never matters. */
#pragma once

#define LANGUAGE_SIZE 24

/* For scans: what a file is written in, by its name or its #! line. NULL for prose, data and
 * anything unknown. */
const char *language_of_name(const char *path);
const char *language_of_script(const char *text);

/* For the usage figures: one name, from an editor's language id or an extension (".py"), or else
 * from the path's extension; either may be NULL. With neither it is "unknown", and what is no such
 * word is "other", so that no code or file name reaches the figures this way. */
void language_name(const char *given, const char *path, char name[LANGUAGE_SIZE]);

/* For prompts: what starts a line comment, by an editor's language id or a bare extension ("py"),
 * or else by the path; either may be NULL. NULL for an unknown language. */
const char *language_comment_in(const char *id, const char *path);

/* For the index, by a scan's name. An extension by which ctags knows the language, or NULL; and the
 * line that stands above the members of the type `owner`, which the caller frees. */
const char *language_tags_extension(const char *name);
char *language_owner_line(const char *name, const char *owner);
