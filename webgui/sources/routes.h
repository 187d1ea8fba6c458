/* The handlers of source_routes that work on a source's files, off the loop's thread. */
#pragma once

#include "webgui/sources/source.h"

/* The source that the path names; or NULL, with the call answered. */
struct source *api_source(struct http_call *call);

void api_list_source_files(struct http_call *call);
void api_upload_source(struct http_call *call);
