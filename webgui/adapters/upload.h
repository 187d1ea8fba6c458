/* PUT /admin/api/adapters/{name}/file */
#pragma once

#include "webgui/http/http.h"

void adapters_receive_piece(struct http_call *call);
