#include "base/file.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/atomic_folder.h"
#include "base/unfinished_files.h"
#include "base/walk_files.h"
#include "files.h"

namespace
{

bool save(const std::string &path, const std::string &bytes, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path.c_str(), err)) return false;
    fwrite(bytes.data(), 1, bytes.size(), file.stream);
    return atomic_commit(&file, err);
}

// From now on this process sees a file system without unnamed files, such as NFS.
bool refuse_unnamed_files()
{
    sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
                           BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                           BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_TMPFILE & ~O_DIRECTORY, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    sock_fprog filter = {COUNT_OF(steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

// What `work` returns in a process of its own, which then ends as if killed: nothing is closed or removed.
template <typename Work>
bool in_child(Work work)
{
    pid_t child = fork();
    if (child == 0) _exit(work() ? 0 : 1);
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

struct File : testing::Test {
    TempFolder folder;
    Error err = {};
    Arena arena = {};

    ~File() override
    {
        arena_free(&arena);
    }

    long entries(const std::string &name = "") const
    {
        return std::distance(std::filesystem::directory_iterator(folder.path(name)), {});
    }
};

TEST_F(File, TheNameHoldsTheOldContentUntilTheCommit)
{
    AtomicFile file;
    ASSERT_TRUE(atomic_open(&file, folder.write("a", "old").c_str(), &err));
    fputs("new", file.stream);
    fflush(file.stream);
    EXPECT_EQ(folder.read("a"), "old");
    EXPECT_TRUE(atomic_commit(&file, &err));
    EXPECT_EQ(folder.read("a"), "new");
    EXPECT_EQ(entries(), 1);
}

TEST_F(File, AnAbandonedFileLeavesNothing)
{
    AtomicFile file;
    ASSERT_TRUE(atomic_open(&file, folder.path("a").c_str(), &err));
    fputs("new", file.stream);
    atomic_abandon(&file);
    atomic_abandon(&file);
    EXPECT_EQ(entries(), 0);
}

TEST_F(File, AFailedWriteKeepsTheOldFileAndNamesTheCause)
{
    std::string path = folder.write("a", "old");
    rlimit before;
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
    rlimit small = {1000, before.rlim_max};
    sighandler_t handler = signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    bool saved = save(path, std::string(MIB, 'x'), &err);
    setrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, handler);
    EXPECT_FALSE(saved);
    EXPECT_EQ(err.message,
              path + ": cannot write: File too large; files are limited to 1000 bytes, so raise `ulimit -f`");
    EXPECT_EQ(folder.read("a"), "old");
    EXPECT_EQ(entries(), 1);
}

TEST_F(File, TheRemainsOfAKilledSaveAreReused)
{
    folder.write("a.part", "half of an earlier save");
    EXPECT_TRUE(save(folder.path("a"), "new", &err));
    EXPECT_EQ(folder.read("a"), "new");
    EXPECT_EQ(entries(), 1);
}

TEST_F(File, AKilledWriterLeavesNothing)
{
    int unnamed = open(folder.root.c_str(), O_WRONLY | O_TMPFILE, 0600);
    if (unnamed < 0) GTEST_SKIP() << "this file system has no unnamed files";
    close(unnamed);
    AtomicFile file;
    EXPECT_TRUE(in_child([&] { return atomic_open(&file, folder.path("a").c_str(), &err); }));
    EXPECT_EQ(entries(), 0);
}

TEST_F(File, WithoutUnnamedFilesThePartIsRemovedOnASignalAndTakenOverAfterAKill)
{
    std::string path = folder.write("a", "old");
    AtomicFile file;
    auto begin = [&] { return refuse_unnamed_files() && atomic_open(&file, path.c_str(), &err); };
    EXPECT_TRUE(in_child([&] { return begin() && entries() == 2 && unfinished_remove_all(); }));
    EXPECT_EQ(entries(), 1);
    EXPECT_TRUE(in_child(begin));
    EXPECT_EQ(entries(), 2);
    EXPECT_EQ(folder.read("a"), "old");
    EXPECT_TRUE(in_child([&] { return refuse_unnamed_files() && save(path, "new", &err); }));
    EXPECT_EQ(folder.read("a"), "new");
    EXPECT_EQ(entries(), 1);
}

TEST_F(File, TwoOutputsOfOneCommandCannotShareAName)
{
    AtomicFile file;
    ASSERT_TRUE(atomic_open(&file, folder.path("a").c_str(), &err));
    EXPECT_FALSE(save(folder.path("./a"), "", &err));
    EXPECT_TRUE(contains(err.message, "another output"));
    atomic_abandon(&file);
}

// Files a and b are new; the folder has an old b and c.
struct FileSet : File {
    AtomicFolder part = {};

    FileSet()
    {
        for (const char *name : {"b", "c"}) folder.write(name, "old");
    }

    bool fill()
    {
        std::string aside = atomic_folder_open(&part, folder.root.c_str(), &err) ? part.aside : "/dev/null";
        return save(aside + "/a", "new", &err) && save(aside + "/b", "new", &err);
    }

    void expect_unchanged(long count = 2) const
    {
        EXPECT_EQ(folder.read("b") + folder.read("c"), "oldold");
        EXPECT_EQ(entries(), count);
    }
};

TEST_F(FileSet, AllComeWithTheCommit)
{
    ASSERT_TRUE(fill()) << err.message;
    expect_unchanged(3);
    EXPECT_TRUE(atomic_folder_commit(&part, &err)) << err.message;
    EXPECT_EQ(folder.read("a") + folder.read("b") + folder.read("c"), "newnewold");
    EXPECT_EQ(entries(), 3);
}

TEST_F(FileSet, NoneComesIfOneCannot)
{
    folder.write("a/mine", "kept");
    ASSERT_TRUE(fill()) << err.message;
    EXPECT_FALSE(atomic_folder_commit(&part, &err));
    EXPECT_TRUE(contains(err.message, "a: cannot write: Is a directory"));
    EXPECT_EQ(folder.read("a/mine"), "kept");
    expect_unchanged(3);
}

TEST_F(FileSet, ASignalLeavesTheOldFiles)
{
    EXPECT_TRUE(in_child([&] { return fill() && unfinished_remove_all(); }));
    expect_unchanged();
}

TEST_F(FileSet, WhatAKillLeftIsDiscardedByTheRerun)
{
    EXPECT_TRUE(in_child([&] { return fill(); }));
    ASSERT_TRUE(atomic_folder_open(&part, folder.root.c_str(), &err)) << err.message;
    EXPECT_TRUE(atomic_folder_commit(&part, &err)) << err.message;
    expect_unchanged();
}

TEST_F(FileSet, AbandoningRemovesANewFolderButNothingThatLinksLeadTo)
{
    ASSERT_TRUE(atomic_folder_open(&part, folder.path("out").c_str(), &err)) << err.message;
    std::filesystem::create_directory_symlink(folder.root, std::string(part.aside) + "/link");
    atomic_folder_abandon(&part);
    expect_unchanged();
}

TEST_F(File, TwoWritersNeverMix)
{
    auto write_often = [&](char letter) {
        for (int i = 0; i < 10; i++) {
            Error own = {};
            EXPECT_TRUE(save(folder.path("a"), std::string(50000, letter), &own)) << own.message;
            std::string now = folder.read("a");
            EXPECT_TRUE(now == std::string(50000, now[0]));
        }
    };
    std::thread other(write_often, 'x');
    write_often('y');
    other.join();
    EXPECT_EQ(entries(), 1);
}

TEST_F(File, LinksAndPipesAreWrittenThrough)
{
    std::filesystem::create_symlink(folder.write("target", "old"), folder.path("link"));
    EXPECT_TRUE(save(folder.path("link"), "new", &err));
    EXPECT_EQ(folder.read("target"), "new");

    ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
    int reader = open(folder.path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
    EXPECT_TRUE(save(folder.path("pipe"), "new", &err));
    char received[8] = "";
    EXPECT_EQ(read(reader, received, sizeof received), 3);
    close(reader);
}

TEST_F(File, WritingIntoAMissingFolderFails)
{
    EXPECT_FALSE(save(folder.path("none/a"), "", &err));
    EXPECT_TRUE(contains(err.message, "none/a: cannot write: No such file"));
}

TEST_F(File, ReadingHasALimit)
{
    std::string path = folder.write("a", "12345");
    char *data;
    size_t size;
    ASSERT_TRUE(file_read(path.c_str(), 5, &arena, &data, &size, &err));
    EXPECT_STREQ(data, "12345");
    EXPECT_EQ(size, 5u);
    EXPECT_FALSE(file_read(path.c_str(), 4, &arena, &data, &size, &err));
    EXPECT_TRUE(contains(err.message, "5 bytes, more than the limit of 4"));
    EXPECT_FALSE(file_read(folder.root.c_str(), 4, &arena, &data, &size, &err));
    EXPECT_TRUE(contains(err.message, "a folder, not a file"));
}

TEST_F(File, AFolderIsCreatedWithItsParents)
{
    EXPECT_TRUE(folder_prepare(folder.path("a/b//c/").c_str(), &err)) << err.message;
    EXPECT_EQ(entries("a/b/c"), 0);
    EXPECT_FALSE(folder_prepare((folder.write("file", "") + "/backup").c_str(), &err));
    EXPECT_TRUE(contains(err.message, "file/backup: cannot create the folder: Not a directory"));
}

TEST_F(File, AWalkGoesByNameAndPassesOverWhatIsHidden)
{
    for (const char *name : {"b", "a.txt", "a/z", "a/.hidden", ".git/x", "lost+found/y", "__MACOSX/a/z"})
        folder.write(name, "");
    std::filesystem::create_directory_symlink("a", folder.path("linked"));
    std::filesystem::create_directory_symlink("..", folder.path("a/loop"));
    std::filesystem::create_symlink("gone", folder.path("broken"));
    std::string seen;
    auto take = [&](const char *path) {
        seen += path + folder.root.size();
        return true;
    };
    EXPECT_TRUE(walk_files(folder.root.c_str(), take, &err)) << err.message;
    EXPECT_EQ(seen, "/a/z/a.txt/b/broken");
}

TEST_F(File, AnAbsolutePathHasNoNeedlessParts)
{
    WorkingFolder inside(folder.root);
    EXPECT_EQ(path_absolute("./a//b/../.c/.", &arena, &err), folder.path("a/b/../.c"));
    EXPECT_STREQ(path_absolute("/.", &arena, &err), "/");
}

TEST_F(File, TheStemLosesOnlyTheLastExtension)
{
    EXPECT_STREQ(path_stem("cfg/yolo-1.1.cfg", &arena, &err), "yolo-1.1");
    EXPECT_STREQ(path_stem("a.b/c", &arena, &err), "c");
    EXPECT_STREQ(path_stem(".hidden", &arena, &err), ".hidden");
}

}  // namespace
