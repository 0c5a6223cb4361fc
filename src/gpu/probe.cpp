// The facts that the CUDA runtime knows. Its failures are facts too, so they do not go through check_error.
#include <stdio.h>

#include <algorithm>

#include "base/system.h"
#include "gpu/context.h"
#include "gpu/diagnosis.h"

static bool record(CudaResult *result, cudaError_t code)
{
    *result = {code, status_of(code).failure};
    return code == cudaSuccess;
}

void cuda_count_cards(Facts *facts)
{
    int count = 0;
    facts->runtime = CUDART_VERSION;
    facts->architectures = BUILT_ARCHS;
    if (record(&facts->counting, cudaDriverGetVersion(&facts->driver)) &&
        record(&facts->counting, cudaGetDeviceCount(&count)))
        facts->card_count = min_int(count, MAX_CARDS);
}

void cuda_describe_card(Facts *facts, int index)
{
    CardFacts *card = &facts->cards[index];
    CudaResult result;
    cudaDeviceProp properties;
    if (!record(&result, cudaGetDeviceProperties(&properties, index))) {
        snprintf(card->name, sizeof card->name, "a card that does not answer");
        if (index == facts->chosen) facts->starting = result;
        return;
    }
    snprintf(card->name, sizeof card->name, "%s", properties.name);
    snprintf(card->pci_address, sizeof card->pci_address, "%04x:%02x:%02x.0", properties.pciDomainID,
             (uint8_t)properties.pciBusID, (uint8_t)properties.pciDeviceID);
    card->capability = 10 * properties.major + properties.minor;
    card->processors = properties.multiProcessorCount;
    card->total = properties.totalGlobalMem;
    card->max_shared_bytes = (int)std::max(properties.sharedMemPerBlock, properties.sharedMemPerBlockOptin);
    card->integrated = properties.integrated;
}

void cuda_start_card(Facts *facts)
{
    CardFacts *card = &facts->cards[facts->chosen];
    CudaResult *result = &facts->starting;
    cudaFuncAttributes code;
    if (result->code || !record(result, cudaSetDevice(facts->chosen)) ||
        !record(result, cudaMemGetInfo(&card->free, &card->total)))
        return;
    if (card->integrated) card->free = host_memory_available();
    card->free_known = true;
    if (record(result, own_kernel_attributes(&code)))
        facts->code_capability = min_int(card->capability, code.ptxVersion);
}

Device *cuda_open(const Facts *facts, const DeviceChoice *choice, Error *err)
{
    const CardFacts *found = &facts->cards[facts->chosen];
    Hardware hardware = {BACKEND_GPU, facts->code_capability, found->processors, has_tensor_cores(found),
                         found->integrated};
    bool launches_early = facts->code_capability >= 90 && facts->driver >= 12030;
    Card card = {facts->chosen, "", found->capability, found->max_shared_bytes, launches_early, hardware};
    snprintf(card.name, sizeof card.name, "%s", found->name);
    return gpu_start(&card, choice, err);
}
