#include "webgui/sources/index_pool.h"
