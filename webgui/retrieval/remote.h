/* Whether an editor's git remote or file belongs to a source, by name alone. */
#pragma once

#include "lib/index/passage.h"

/* Whether two URLs name one repository: scheme, credentials, port, case, ".git" and the SSH forms
 * of GitHub, GitLab, Bitbucket and Azure DevOps make no difference. NULL is the same as nothing. */
bool remote_is_same(const char *a, const char *b);

/* The page on which the repository's forge shows the passage at that commit, which the caller
 * frees. It holds no credential. NULL without a commit, or for a repository that is a path. */
char *remote_page(const char *url, const char *commit, const struct passage *passage);

/* Whether the folder lies in a git checkout that has this remote. It reads files. */
bool remote_is_of_folder(const char *url, const char *folder);

/* Whether a file, given as an absolute path or a file: URI, is under the folder. */
bool remote_path_is_in(const char *path, const char *folder);
