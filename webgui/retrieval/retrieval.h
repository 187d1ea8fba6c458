/* Brings passages of the team's repositories into completions and chats. Indexes are read on helper
 * threads of this process; a worker sees only the snippets and messages that result. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/core/loop.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/caller.h"
#include "webgui/queue/run.h"

/* What one request asks for, and what it got. {0} asks for what is usual. The strings are borrowed,
 * and the struct stays in place until its run has ended. */
struct retrieval {
    bool off;
    bool with_text;           /* the reply gives the passages' text too */
    const char *source;       /* the only source to draw on, or NULL */
    const char *git_url;      /* the remote of the file being edited, or NULL */
    const char *without_file; /* as in struct index_cursor */

    /* Passages as passage_to_json() gives them, each with its "source", the best first; or NULL. */
    struct json *found;
    double took_ms;
};

/* Reads a request's "retrieval", and what Tabby's plugins send to the same end. */
int retrieval_read(const struct json *body, struct retrieval *retrieval, struct err *err);
/* Adds "retrieved", if anything was, and the look-up's time to any "timings". Returns the reply. */
struct json *retrieval_report(const struct retrieval *retrieval, struct json *reply);
void retrieval_release(struct retrieval *retrieval);

/* Whether the sources' code may be sent to the model. */
static inline int retrieval_check_model(const struct model *model, struct err *err)
{
    if (!model->bars_sources)
        return 0;
    return fail_as(err, ERR_FORBIDDEN,
                   "%s is an endpoint, and may not be sent the code of sources; an admin allows "
                   "that with `kennel model set %s --allow-sources`",
                   model->name, model->name);
}

/* As typing_submit(), once a fill or a chat has its passages from the sources that the caller may
 * use. A chat's citations are the last text of each choice. For a model that may not have them, a
 * request that names a source is refused, and any other goes without. */
struct run *retrieval_submit(const struct caller *caller, const struct model *model,
                             struct retrieval *retrieval, struct task *task, struct sink sink,
                             struct err *err);

/* For measuring: adds to a fill the snippets that an editor's first request at that cursor would
 * get from `retrieval->source`, whoever it is limited to and however long that takes. `done` is
 * called from the loop unless the run is cancelled, and *task stays in place until then. */
struct run *retrieval_add_to_fill(const struct model *model, struct retrieval *retrieval,
                                  struct task *task, loop_fn *done, void *context, struct err *err);

/* Reads KENNEL_RETRIEVAL and the variables that start so. */
int retrieval_start(struct err *err);

extern const struct route search_routes[];
