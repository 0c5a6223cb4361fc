#include "project/init.h"

#include "api/messages.h"
#include "api/options.h"
#include "base/c_locale.h"

int darknet_init(const char *dataset, const char *folder, const darknet_init_options *given)
{
    CLocale locale;
    Error err = {};
    darknet_init_options o = options_copy(given, &err);
    check_path("data set", dataset, &err);
    check_path("folder", folder, &err);
    CHECK_RANGE(o, seed, 0, (double)INT64_MAX, &err);
    CHECK_RANGE(o, width, o.height != 0, MAX_SIDE, &err);
    CHECK_RANGE(o, height, o.width != 0, MAX_SIDE, &err);
    CHECK_RANGE(o, threads, 0, INT32_MAX, &err);
    InitOptions options = {dataset,          folder,          o.model,   o.weights, o.width, o.height,
                           (uint64_t)o.seed, o.skip_bad != 0, o.threads, o.cancel,  nullptr};
    if (!failed(&err)) init_detector(&options, &err);
    return error_keep(&err);
}
