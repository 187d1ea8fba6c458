/* Each model's choice of hosts, as the admin has set it. */
#pragma once

#include "webgui/hosts/spread.h"
#include "webgui/store/db.h"

int rules_load(struct err *err);
/* Valid until the next change. */
const struct spread_rule *rule_of(const char *model);
/* It holds at once, and `done` runs when it is on disk. */
void rule_set(const char *model, const struct spread_rule *rule, db_done_fn *done, void *context);
/* For a model that is removed. */
void rule_forget(const char *model);
