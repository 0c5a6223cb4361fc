#include "cli/commands.h"
#include "train/check.h"

bool run_detector_check(const Arguments *arguments, Error *err)
{
    Pool *pool = pool_open(arguments->threads, err);
    if (!pool) return false;
    bool ok = check_detector(arguments->operands[0], arguments->operands[1], arguments->skip_bad, pool, err);
    pool_close(pool);
    return ok;
}
