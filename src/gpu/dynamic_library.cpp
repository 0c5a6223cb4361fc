#include "gpu/dynamic_library.h"

#include <dlfcn.h>
#include <string.h>

bool library_open(const char *file, const Symbol *symbols, int count, Error *err)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail_as(err, ERROR_GPU, "cannot load %s (%s); install it, or add its folder to LD_LIBRARY_PATH", file,
                       dlerror());
    for (int i = 0; i < count; i++) {
        const Symbol *symbol = &symbols[i];
        void *function = dlsym(library, symbol->name);
        if (!function)
            return fail_as(err, ERROR_GPU, "%s has no %s, so it is not the version that darknet was built with", file,
                           symbol->name);
        memcpy(symbol->address, &function, sizeof function);
    }
    return true;
}
