#include "webgui/fleet/removal.h"

#include <strings.h>

#include "lib/card/endpoint.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/fleet/member.h"
#include "webgui/http/deferred.h"
#include "webgui/records/events.h"

/* A process that outlasts this, stuck in a driver, is not waited for by the caller. */
#define REPLY_WITHIN_MS 20000

struct removal {
    struct link link;
    struct deferred reply;
    char name[128];
    int64_t began_ms;
    int steps_left; /* of the database, the processes and the files */
    bool failed;
    struct err err;
    bool files_failed; /* these two belong to the thread that deletes, while it runs */
    struct err files_err;
};

static struct list removals;

static struct removal *find(const char *name)
{
    LIST_EACH (removal, &removals, struct removal, link)
        if (strcasecmp(removal->name, name) == 0)
            return removal;
    return NULL;
}

bool removal_is_under_way(const char *name)
{
    const struct member *member = member_named(name);
    return find(name) || (member && member->removed);
}

static struct removal *removal_new(const char *name, int steps, struct http_call *call)
{
    struct removal *removal = xcalloc(1, sizeof *removal);
    STR_COPY(removal->name, name);
    removal->began_ms = monotonic_ms();
    removal->steps_left = steps;
    if (call)
        deferred_begin(&removal->reply, call);
    list_append(&removals, &removal->link);
    return removal;
}

static void reply(struct removal *removal, bool done)
{
    struct json *body = json_new_object();
    json_set_str(body, "name", removal->name);
    json_set_bool(body, "removed", done);
    deferred_reply(&removal->reply, done ? 200 : 202, body);
}

static void finish_step(struct removal *removal, const struct err *err)
{
    if (err) {
        removal->failed = true;
        removal->err = *err;
    }
    if (--removal->steps_left > 0)
        return;
    if (removal->failed)
        deferred_fail(&removal->reply, &removal->err);
    else
        reply(removal, true);
    list_remove(&removals, &removal->link);
    free(removal);
    status_changed();
}

static void on_row_deleted(void *context, __attribute__((unused)) const struct json *rows,
                           const struct err *err)
{
    finish_step(context, err);
}

/* The card goes first, so that a folder half deleted is never taken for a whole model. */
static void delete_files(void *context)
{
    struct removal *removal = context;
    char *folder = model_folder(config.data_dir, removal->name);
    char *card = xasprintf("%s/card.json", folder);
    removal->files_failed = file_remove_tree(card, &removal->files_err) < 0 ||
                            file_remove_tree(folder, &removal->files_err) < 0;
    free(card);
    free(folder);
}

static void on_files_deleted(void *context)
{
    struct removal *removal = context;
    finish_step(removal, removal->files_failed ? &removal->files_err : NULL);
}

void removal_begin(struct member *member, bool files, struct http_call *call)
{
    struct removal *removal = removal_new(member->model.name, 2, call);
    member->remove_files = files;
    member_remove(member);
    removal->failed = member->endpoint.has_key && endpoint_key_write(config.data_dir, removal->name,
                                                                     NULL, NULL, &removal->err) < 0;
    assignment_delete(removal->name, on_row_deleted, removal);
    event_add(EVENT_INFO, "removed", removal->name, NULL, "%s is removed%s", removal->name,
              files ? ", with its files" : "");
}

void removal_begin_files(const char *name, struct http_call *call)
{
    run_in_background(delete_files, on_files_deleted, removal_new(name, 1, call));
}

static void forget(struct member *member)
{
    struct removal *removal = find(member->model.name);
    if (!removal)
        removal = removal_new(member->model.name, 1, NULL);
    bool files = member->remove_files;
    member_free(member);
    if (files)
        run_in_background(delete_files, on_files_deleted, removal);
    else
        finish_step(removal, NULL);
    fleet_wake();
}

void removal_follow(void)
{
    MEMBER_EACH (member) {
        if (member->removed && member->pull.job.state == DERIVED_NONE &&
            member->worker.state == DERIVED_NONE)
            forget(member);
    }
    LIST_EACH (removal, &removals, struct removal, link)
        if (removal->reply.call && fleet_is_due(removal->began_ms + REPLY_WITHIN_MS))
            reply(removal, false);
}
