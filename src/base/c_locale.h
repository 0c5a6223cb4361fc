// The program that has loaded the library may have a locale in which printf writes 0.5 as "0,5". So whatever writes
// numbers into files runs in the C locale, which is chosen by thread and leaves the program's own alone.
#pragma once

#include <locale.h>
#include <pthread.h>

// Puts the calling thread into the C locale until the end of the scope. glibc allocates nothing for that locale.
struct CLocale {
    locale_t before = uselocale(newlocale(LC_ALL_MASK, "C", nullptr));
    ~CLocale()
    {
        uselocale(before);
    }
};

// As pthread_create, for a thread in the C locale.
template <void *(*run)(void *)>
int thread_start(pthread_t *thread, void *argument)
{
    auto in_c_locale = [](void *own) {
        CLocale locale;
        return run(own);
    };
    return pthread_create(thread, nullptr, in_c_locale, argument);
}
