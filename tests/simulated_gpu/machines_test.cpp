// Machines that differ from a server: shared memory with the host, WSL2, a broken cuDNN and a broken network.
#include <errno.h>
#include <unistd.h>

#include "base/system.h"
#include "dist/allreduce.h"
#include "gpu/nccl.h"
#include "gpu/system_facts.h"
#include "simulated_gpu.h"

TEST(IntegratedGpu, CountsThePageCacheAsFreeAndItsMemoryOnce)
{
    machine = {gpu_called("orin"), 87};
    SimulatedGpu gpu;
    auto ram = (double)host_memory_available();
    EXPECT_NEAR((double)gpu.device->available(gpu.device), ram, ram / 10);
    EXPECT_LT(device_memory_budget(gpu.device) + host_memory_budget(gpu.device), ram * 0.95);
    BlankNetwork net("cfg/demo.cfg");
    EXPECT_EQ(gpu.load_training(net).images, settings_batch(&net.settings));
}

TEST(PinnedMemory, GivesWayToPageableMemory)
{
    machine = {gpu_called("rtx3060"), 86};
    machine.pinned_limit = 2 * MIB;
    SimulatedGpu gpu;
    Device *d = gpu.device;
    void *small = d->allocate(d, MEMORY_STAGING, MIB, "labels", &gpu.err);
    auto *large = (char *)d->allocate(d, MEMORY_STAGING, 8 * MIB, "checkpoints", &gpu.err);
    ASSERT_TRUE(small && large) << gpu.err.message;
    EXPECT_EQ(machine.pinned, MIB);
    EXPECT_EQ((uintptr_t)large % 256, 0u);
    std::fill_n(large, 8 * MIB, 1);
    d->release(d, MEMORY_STAGING, small);
    d->release(d, MEMORY_STAGING, large);
    EXPECT_FALSE(d->allocate(d, MEMORY_STAGING, SIZE_MAX / 2, "checkpoints", &gpu.err));
    EXPECT_TRUE(contains(gpu.err.message, "out of host memory"));
}

constexpr const char *PARTS[] = {"libcudnn_graph.so.9", "libcudnn_engines_precompiled.so.9",
                                 "libcudnn_engines_runtime_compiled.so.9", "libcudnn_heuristic.so.9"};

struct InstalledCudnn : testing::Test {
    const std::string cublas_lt = "libcublasLt.so." + std::to_string(CUDART_VERSION / 1000);
    TempFolder cache;

    void SetUp() override
    {
        Error ignored = {};
        if (!cudnn_facts(&ignored).built) GTEST_SKIP() << "needs a build with cuDNN";
        setenv("XDG_CACHE_HOME", cache.root.c_str(), 1);
        machine = {gpu_called("rtx3060"), 86};
        machine.libraries.insert({"libcudnn.so.9", cublas_lt});
        machine.libraries.insert(std::begin(PARTS), std::end(PARTS));
    }

    static std::string train()
    {
        SimulatedGpu gpu(true);
        gpu.load_training(BlankNetwork("cfg/demo.cfg"));
        return gpu.said;
    }

    static void expect_cublas_and_one_warning(const char *cause)
    {
        std::string said = train();
        EXPECT_TRUE(contains(said, cause));
        EXPECT_EQ(occurrences(said, WITHOUT_CUDNN), 1) << said;
        EXPECT_FALSE(contains(said, "make"));
        EXPECT_GT(machine.cublas_products, 0);
    }
};

TEST_F(InstalledCudnn, ThatIsSoundGetsNoWarning)
{
    EXPECT_FALSE(contains(train(), "warning"));
}

TEST_F(InstalledCudnn, ThatIsMissingGivesWayToCublas)
{
    machine.libraries.erase("libcudnn.so.9");
    expect_cublas_and_one_warning("cannot load libcudnn.so.9");
}

TEST_F(InstalledCudnn, ThatLacksAPartDoesNotAbort)
{
    for (const char *part : PARTS) {
        machine.libraries.erase(part);
        expect_cublas_and_one_warning(part);
        machine.libraries.insert(part);
    }
}

// The simulated cuDNN lies in this program's file.
TEST_F(InstalledCudnn, FromAWheelFindsItsCublasLtInTheNextWheel)
{
    machine.cudnn_cuda = 11080;
    std::string folder = std::filesystem::path(program_invocation_name).remove_filename();
    machine.libraries.insert(folder + "../../cublas/lib/libcublasLt.so.11");
    EXPECT_FALSE(contains(train(), "warning"));
}

TEST_F(InstalledCudnn, ForAnotherCudaDoesNotAbort)
{
    machine.cudnn_cuda = 11080;
    expect_cublas_and_one_warning("cannot load libcublasLt.so.11");
}

TEST_F(InstalledCudnn, ThatDoesNotStartGivesWayToCublas)
{
    machine.cudnn_create_status = 1001;
    expect_cublas_and_one_warning("cuDNN 9.14.0 did not start");
}

TEST_F(InstalledCudnn, ThatHasDroppedTheGpuGivesWayToCublas)
{
    machine.gpu = gpu_called("gtx1070");
    machine.code = 61;
    expect_cublas_and_one_warning("has dropped the NVIDIA GeForce GTX 1070; install cuDNN 9.10");
}

// The ranks then wait, as for a sum that never ends, and -rank_timeout is far off.
static void lose_connection_on_rank_1()
{
    constexpr int SYSTEM_ERROR = 2;
    Error err = {};
    Ranks ranks = {};
    ranks_open(&ranks, communicator_fork(2, &err), 300);
    SimulatedGpu gpu;
    if (ranks_index(&ranks) == 1) machine.nccl_async_error = SYSTEM_ERROR;
    if (allreduce_connect(&ranks, gpu.device, &err)) sleep(20);
    _exit(0);
}

TEST(Nccl, EndsTheJobWithTheCauseOfANetworkError)
{
    Error ignored = {};
    machine = {gpu_called("a100"), 80};
    if (!nccl_present(&ignored)) GTEST_SKIP() << "needs a build with NCCL";
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(lose_connection_on_rank_1(), testing::ExitedWithCode(1),
                "error: rank 1 on [^ ]*: GPU error: Connection reset by peer.*NCCL_SOCKET_IFNAME");
}
