/* Which indexed file a cursor is in, and which of its lines are the ones being edited. */
#pragma once

#include "lib/index/window.h"

/* {0} is nowhere. */
struct place {
    const struct indexed_file *file;
    int n_components; /* how many of its path's the editor's path ends with */
    /* The share of the window's telling lines that the file has in their order. 0 if too few. */
    double agreement;
    int first_line, last_line; /* the whole file if the text does not show which */
    int cursor_line;           /* or 0 */
    /* For a file that the index lacks, one of its folder, if that is known. Otherwise `file`. */
    const struct indexed_file *near;
};

struct place place_by_path(struct index *index, const struct window *window, const char *path,
                           const struct indexed_file *without);
/* Looks for the window in the files of the best candidates, unless the path has found it. */
void place_by_text(struct index *index, const struct window *window,
                   const struct candidate *candidates, size_t count, struct place *place);
/* The window's place in one file, whose path shares `n_components` with the editor's. */
struct place place_in(struct index *index, const struct window *window,
                      const struct indexed_file *file, int n_components);
/* Whether one of these lines of the file follows the very lines that the cursor does. That also
 * finds a window which says too little for place_in(), or which the file has more than once. */
bool place_is_mirrored(struct index *index, const struct window *window,
                       const struct indexed_file *file, int first_line, int last_line);
bool place_covers(const struct place *place, const struct indexed_file *file, int line);
