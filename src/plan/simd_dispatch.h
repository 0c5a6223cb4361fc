// Which of the CPU's vector registers a loop uses. It is compiled for several kinds and one is chosen at run time, so
// the binary also runs on processors older than the one that built it.
#pragma once

#ifdef __x86_64__
#define SIMD_TARGET(features) __attribute__((target(features)))
#else
#define SIMD_TARGET(features)
#endif

// In floats.
int simd_widest();

// The floats in a register. Only tests change it, to try the narrower loops.
extern int simd_width;

// The tuning makes GCC copy a Vec in one piece. Loading one that was stored in halves stalls the processor.
template <auto loop, typename... Args>
SIMD_TARGET("avx2,tune=skylake-avx512")
void lanes_run_8(const Args &...args)
{
    loop(args...);
}

// Calls loop(args...), which must be HD, with each Vec in one register if the processor has such.
template <auto loop, typename... Args>
void lanes_run(const Args &...args)
{
    if (simd_width >= 8) return lanes_run_8<loop>(args...);
    loop(args...);
}
