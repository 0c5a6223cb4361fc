#include "report/compare.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"

bool run_compare(const Arguments *a, Error *err)
{
    if (!path_has_extension(a->out, {".html", ".htm"}))
        return fail(err, "-out %s: the comparison is a web page, so end its name in .html", text_show(a->out).text);
    if (!compare_runs(a->repeated, a->repeated_count, a->out, err)) return false;
    fflush(stdout);
    note("The curves are in %s", text_show(a->out).text);
    return true;
}
