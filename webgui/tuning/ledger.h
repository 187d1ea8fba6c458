#pragma once

#include "webgui/jobs/rows.h"

#define LEDGER_NAME_BYTES ROW_NAME_BYTES
#define ledger_check_name rows_check_name
#define ledger_load rows_load
#define ledger_save rows_save
#define ledger_erase rows_erase
