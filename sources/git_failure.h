/* Turns what a failed git printed into a cause and a remedy. */
#pragma once

#include "lib/common/err.h"

/* `token` is kept out of the message, should a server have echoed it. It and `public_key` may be
 * empty. */
void git_explain_failure(const char *errors, const char *token, const char *public_key,
                         struct err *err);
