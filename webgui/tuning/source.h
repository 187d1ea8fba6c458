#include "webgui/sources/source.h"
