/* A Jupyter notebook as the text that its authors wrote. */
#pragma once

#include "lib/common/json.h"

#define NOTEBOOK_CELL_MARK "# %%"

/* Replaces the notebook's JSON by its cells, each under a line that starts with the mark. Outputs,
 * which may hold anything that the code has read, are left out. A failure leaves the text. */
int notebook_to_cells(struct buf *text, struct err *err);
