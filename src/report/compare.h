// Several runs side by side: their results, the settings in which they differ, and their curves.
#pragma once

#include "base/error.h"

// Each operand is a run's CSV or record, a folder with such files, or a project with them in its `backup`. The table
// goes to log_result, and with the curves into the web page `page`.
bool compare_runs(const char *const *operands, int count, const char *page, Error *err);
