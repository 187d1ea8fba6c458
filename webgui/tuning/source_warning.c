#include "webgui/tuning/source_warning.h"

#include "webgui/adapters/adapters.h"
#include "webgui/tuning/run.h"

static bool has_learnt(const struct run *run, const struct source *source)
{
    if (run->removed || (run->course != COURSE_WANTED && !adapters_find(run->name)))
        return false;
    for (int i = 0; i < run->order.settings.n_sources; i++)
        if (source_named(run->order.settings.sources[i]) == source)
            return true;
    return false;
}

/* Takes the list, and gives NULL for an empty one. */
static char *warn_of(const char *before, struct buf *list, const char *after)
{
    char *warning = list->len ? xasprintf("%s%s%s", before, list->data, after) : NULL;
    buf_release(list);
    return warning;
}

char *source_warning(const struct source *source)
{
    if (source->limit.undecided)
        return xasprintf("it was added for fine-tuning alone, so only admins' completions, chats "
                         "and searches draw on it; `kennel source set %s --all-keys` opens it to "
                         "everyone, and `--only-admins` keeps it so",
                         source->name);
    struct buf runs = {0};
    RUN_EACH (run)
        if (source->limit.limited && has_learnt(run, source))
            buf_printf(&runs, "%s%s", runs.len ? ", " : "", run->name);
    return warn_of("it is limited, but every key may use what was trained on it (", &runs,
                   "), and an adapter can repeat its code; `kennel finetune remove RUN` ends that");
}

char *source_training_warning(const struct run_settings *settings)
{
    struct buf names = {0};
    for (int i = 0; i < settings->n_sources; i++) {
        const struct source *source = source_named(settings->sources[i]);
        if (source && source->limit.limited && !source->limit.undecided)
            buf_printf(&names, "%s%s", names.len ? ", " : "", source->name);
    }
    return warn_of("only certain keys may draw on ", &names,
                   ", but every key may use this run's adapter, which can repeat that code");
}
