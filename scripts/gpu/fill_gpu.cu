// fill_gpu MIB
// Takes the first GPU's free memory but for MIB, says so, and holds it until standard input ends. For errors.sh.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    constexpr size_t MIB = 1 << 20;
    if (argc != 2) {
        fprintf(stderr, "usage: fill_gpu MIB\n");
        return 2;
    }
    size_t leave = strtoul(argv[1], nullptr, 10) * MIB, free_bytes = 0, total = 0;
    void *block;
    cudaError_t code = cudaMemGetInfo(&free_bytes, &total);
    if (code == cudaSuccess && free_bytes > leave) code = cudaMalloc(&block, free_bytes - leave);
    if (code == cudaSuccess) code = cudaMemGetInfo(&free_bytes, &total);
    if (code != cudaSuccess) {
        fprintf(stderr, "fill_gpu: %s\n", cudaGetErrorString(code));
        return 1;
    }
    printf("Another process has left %zu of %zu MiB free\n", free_bytes / MIB, total / MIB);
    fflush(stdout);
    while (getchar() != EOF) continue;
    return 0;
}
