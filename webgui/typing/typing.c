#include "webgui/typing/typing.h"

#include "webgui/queue/queue.h"

struct run *typing_submit(const struct model *model, struct task *task, struct sink sink,
                          struct err *err)
{
    return queue_submit(model->name, task, sink, err);
}
