/* The handlers of fleet_routes[]. */
#pragma once

#include "webgui/fleet/registry.h"
#include "webgui/http/http.h"

void api_add_model(struct http_call *call);
void api_change_model(struct http_call *call);
void api_plan_model(struct http_call *call);
void api_get_catalogue(struct http_call *call);

void api_get_storage(struct http_call *call);
void api_delete_storage(struct http_call *call);
void api_set_hub_token(struct http_call *call);
void api_delete_hub_token(struct http_call *call);
/* {"token_set", "token_from": "HF_TOKEN", "file" or null}. */
struct json *api_hub_json(void);

/* The assigned model that the call's path names; or NULL, and the call has been answered. */
struct member *api_member(struct http_call *call);
