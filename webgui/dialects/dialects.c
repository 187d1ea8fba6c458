#include "webgui/dialects/dialects.h"

const struct route *const dialect_tables[] = {openai_routes, NULL};
