#include "base/system.h"

#include <sys/resource.h>

#include "files.h"

namespace
{

// A made-up /proc and /sys, with 1000 KiB available.
struct System : testing::Test {
    TempFolder folder;
    const char *root = folder.root.c_str();

    System()
    {
        folder.write("proc/meminfo", "MemTotal:  9000 kB\nMemFree:  10 kB\nMemAvailable:   1000 kB\n");
    }
};

TEST_F(System, WithoutCgroupsTheMachineCounts)
{
    EXPECT_EQ(host_memory_available(root), 1024000u);
    EXPECT_EQ(cgroup_core_quota(root), 0);
}

TEST_F(System, TheTightestVersion2AncestorCounts)
{
    folder.write("proc/self/cgroup", "0::/jobs/ours\n");
    folder.write("sys/fs/cgroup/jobs/ours/memory.max", "max\n");
    folder.write("sys/fs/cgroup/jobs/ours/cpu.max", "max 100000\n");
    EXPECT_EQ(host_memory_available(root), 1024000u);
    EXPECT_EQ(cgroup_core_quota(root), 0);
    folder.write("sys/fs/cgroup/jobs/memory.max", "5000\n");
    folder.write("sys/fs/cgroup/jobs/memory.current", "4000\n");
    folder.write("sys/fs/cgroup/jobs/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
    folder.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
    folder.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
    EXPECT_EQ(host_memory_available(root), 1300u);
    EXPECT_EQ(cgroup_core_quota(root), 3);
}

TEST_F(System, AVersion1ContainerSeesItsLimitsAtTheTop)
{
    folder.write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n");
    folder.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    folder.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    folder.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
    folder.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    folder.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    EXPECT_EQ(host_memory_available(root), 2500u);
    EXPECT_EQ(cgroup_core_quota(root), 1);
    folder.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "6000\n");
    folder.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    EXPECT_EQ(host_memory_available(root), 0u);
    EXPECT_EQ(cgroup_core_quota(root), 0);
}

TEST_F(System, TheAddressSpaceLimitCounts)
{
    rlimit before;
    ASSERT_EQ(getrlimit(RLIMIT_AS, &before), 0);
    rlimit limit = {std::min(before.rlim_cur, (rlim_t)1 << 50) / 1024 * 1024, before.rlim_max};
    folder.write("proc/self/status", "VmSize:\t" + std::to_string(limit.rlim_cur / 1024 - 7) + " kB\n");
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    EXPECT_EQ(host_memory_available(root), 7 * 1024u);
    setrlimit(RLIMIT_AS, &before);
}

TEST_F(System, ThisMachineHasMemory)
{
    EXPECT_GT(host_memory_available(), MIB);
}

}  // namespace
