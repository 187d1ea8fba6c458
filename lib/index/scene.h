/* What is known about a cursor before anything is chosen for it: where it is, which passages are
 * like its surroundings, and which lines in those stand where the cursor does. */
#pragma once

#include "lib/index/place.h"

#define SCENE_PASSAGES 40

struct kindred_passage {
    struct stored_passage stored;
    struct code code;
    double likeness; /* from 0 to 1, which the best has */
};

/* A line whose surroundings are like the cursor's, and which may be like what is to be written. */
struct parallel {
    const struct kindred_passage *passage;
    size_t line; /* in its code */
    double score;
};

struct scene {
    struct index *index;
    const char *path; /* the editor's, or NULL */
    struct window window;
    struct place place;
    const struct indexed_file *without;
    struct gathering gathering;
    struct candidate candidates[SCENE_PASSAGES];
    size_t n_candidates;
    /* Filled by scene_find_parallels(). */
    struct kindred_passage passages[SCENE_PASSAGES];
    size_t n_passages;
    struct parallel *parallels; /* the best first */
    size_t n_parallels;
};

/* The cursor's text must outlive the scene. */
struct scene *scene_new(struct index *index, const struct index_cursor *cursor);
void scene_find_parallels(struct scene *scene);
void scene_free(struct scene *scene);
/* Whether the line may be offered: it is neither being edited nor in the file to do without. */
bool scene_allows(const struct scene *scene, const struct indexed_file *file, int line);
