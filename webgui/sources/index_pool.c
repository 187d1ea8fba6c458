#include "webgui/sources/index_pool.h"

#include <pthread.h>

#include "lib/common/list.h"
#include "lib/common/log.h"
#include "lib/corpus/source.h"
#include "webgui/core/config.h"

/* Each holds a descriptor and a page cache. */
#define MAX_IDLE 64

struct idle_index {
    struct link link;
    char *source;
    struct index *index;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list idle; /* the least recently used first */

/* With the lock held. */
static struct index *withdraw(struct idle_index *entry)
{
    struct index *index = entry->index;
    list_remove(&idle, &entry->link);
    free(entry->source);
    free(entry);
    return index;
}

static struct index *take_idle(const char *source)
{
    struct index *index = NULL;
    pthread_mutex_lock(&lock);
    for (struct link *link = idle.last; link; link = link->previous) {
        struct idle_index *entry = LIST_ITEM(link, struct idle_index, link);
        if (str_eq(entry->source, source)) {
            index = withdraw(entry);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return index;
}

struct index *index_pool_take(const char *source)
{
    struct index *index = take_idle(source);
    if (index && !index_is_replaced(index))
        return index;
    index_close(index);
    struct err err;
    char *path = source_path(config.data_dir, source, SOURCE_INDEX);
    index = index_open(path, &err);
    free(path);
    if (!index && err.code != ERR_NOT_FOUND)
        log_warning("%s; `kennel source refresh %s` mends it", err.message, source);
    return index;
}

void index_pool_give_back(const char *source, struct index *index)
{
    if (!index || index_is_replaced(index)) {
        index_close(index);
        return;
    }
    struct idle_index *entry = xmalloc(sizeof *entry);
    *entry = (struct idle_index){.source = xstrdup(source), .index = index};
    pthread_mutex_lock(&lock);
    list_append(&idle, &entry->link);
    struct index *surplus =
        idle.count > MAX_IDLE ? withdraw(LIST_ITEM(idle.first, struct idle_index, link)) : NULL;
    pthread_mutex_unlock(&lock);
    index_close(surplus);
}

void index_pool_prune(void)
{
    pthread_mutex_lock(&lock);
    LIST_EACH (entry, &idle, struct idle_index, link)
        if (index_is_replaced(entry->index))
            index_close(withdraw(entry));
    pthread_mutex_unlock(&lock);
}
