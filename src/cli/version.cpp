#include "cli/version.h"

#include <stdio.h>

void version_print()
{
    printf("darknet %s\ncommit %s\nbuilt with %s\n", BUILT_VERSION, BUILT_COMMIT, BUILT_OPTIONS);
}

const char *version_text()
{
    return BUILT_VERSION ", commit " BUILT_COMMIT;
}
