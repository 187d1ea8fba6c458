#include "webgui/queue/homes.h"

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

uint64_t homes_hash(uint64_t seed, const char *text)
{
    uint64_t hash = (seed ? seed : FNV_BASIS) * FNV_PRIME;
    for (const char *at = text ? text : ""; *at; at++)
        hash = (hash ^ (unsigned char)*at) * FNV_PRIME;
    return hash ? hash : 1;
}

uint64_t homes_file_of(const struct task *task)
{
    return homes_hash(homes_hash(homes_hash(0, task->user), task->adapter_digest), task->fill.path);
}

static size_t place_of(uint64_t file)
{
    return (file ^ file >> 32) % HOMES_SIZE;
}

uint64_t homes_find(const struct homes *homes, uint64_t file)
{
    size_t place = place_of(file);
    return homes->places[place].file == file ? homes->places[place].address : 0;
}

void homes_settle(struct homes *homes, uint64_t file, uint64_t address)
{
    size_t place = place_of(file);
    homes->places[place].file = file;
    homes->places[place].address = address;
}
