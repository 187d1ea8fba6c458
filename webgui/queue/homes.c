#include "webgui/queue/homes.h"

#include "lib/common/hash.h"

uint64_t homes_file_of(const struct task *task)
{
    return str_hash(str_hash(str_hash(0, task->user), task->adapter_digest), task->fill.path);
}

static size_t place_of(uint64_t file)
{
    return file % HOMES_SIZE;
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
