#include "webgui/tuning/source_warning.h"

/* Takes the list, and gives NULL for an empty one. */
static char *warn_of(const char *before, struct buf *list, const char *after)
{
    char *warning = list->len ? xasprintf("%s%s%s", before, list->data, after) : NULL;
    buf_release(list);
    return warning;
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
