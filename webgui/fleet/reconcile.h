/* The fleet's one round: it looks at how things are, and does what is missing. fleet_wake() asks
 * for it. */
#pragma once

void fleet_reconcile(void *unused);
