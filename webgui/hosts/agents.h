/* The server's side of an agent's poll. */
#pragma once

#include "webgui/hosts/host.h"

/* Answers the host's poll if its assignments are no longer those that it has. */
void agent_offer_assignments(struct host *host);
