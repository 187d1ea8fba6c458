#include "webgui/retrieval/errand.h"
#include "webgui/core/background.h"

#define AT_ONCE 2

static struct lane {
    struct list waiting;
    int n_running;
} lanes[N_LANES];

static void advance(struct lane *lane);

static void work(void *context)
{
    struct errand *errand = context;
    errand->work(errand);
}

static void finish(void *context)
{
    struct errand *errand = context;
    struct lane *lane = &lanes[errand->lane];
    if (!errand->cancelled)
        errand->done(errand);
    errand->release(errand);
    lane->n_running--;
    advance(lane);
}

static void advance(struct lane *lane)
{
    while (lane->waiting.first && lane->n_running < AT_ONCE) {
        struct errand *errand = LIST_ITEM(lane->waiting.first, struct errand, link);
        list_remove(&lane->waiting, &errand->link);
        lane->n_running++;
        errand->begun = true;
        run_in_background(work, finish, errand);
    }
}

void errand_start(struct errand *errand, enum errand_lane lane)
{
    errand->lane = lane;
    list_append(&lanes[lane].waiting, &errand->link);
    advance(&lanes[lane]);
}

void errand_cancel(struct errand *errand)
{
    errand->cancelled = true;
    if (errand->begun)
        return;
    list_remove(&lanes[errand->lane].waiting, &errand->link);
    errand->release(errand);
}
