#include "cli/version.h"

#include <stdio.h>

void version_print()
{
    printf("darknet %s\ncommit %s\nbuilt with %s\n", BUILT_VERSION, BUILT_COMMIT, BUILT_OPTIONS);
}
