// A small detector's cfg in a temporary working folder, to be read with changes.
#pragma once

#include "files.h"
#include "net/network.h"

struct NetworkFixture : testing::Test {
    using Changes = std::vector<std::pair<std::string, std::string>>;
    static constexpr bool TRAINING = true, DETECTING = false;
    static constexpr const char *CFG =
        "[net]\nbatch=8\nsubdivisions=2\nwidth=64\nheight=48\nchannels=3\n"                          // from line 1
        "learning_rate=0.01\nmax_batches=100\npolicy=steps\nsteps=80,90\nscales=.1,.1\n"             // 7
        "[convolutional]\nfilters=4\nsize=3\nstride=4\npad=1\nbatch_normalize=1\nactivation=mish\n"  // 12: layer 0
        "[maxpool]\nstride=4\n"                                                                      // 19: layer 1
        "[convolutional]\nfilters=14\nactivation=linear\n"                                           // 21: layer 2
        "[yolo]\nmask=2,3\nanchors=2,2, 8,8, 20,20, 40,40\nnum=4\nclasses=2\n"                       // 24: layer 3
        "[route]\nlayers=1\n[upsample]\nstride=4\n[route]\nlayers=-1,0\n"          // 29: layers 4 to 6
        "[conv]\nfilters=14 \nactivation=linear\n"                                 // 35: layer 7
        "[yolo]\nmask=0,1\nanchors=2,2, 8,8, 20,20, 40,40\nnum=4 \nclasses=2 \n";  // 38: layer 8

    TempFolder folder;
    WorkingFolder inside{folder.root};
    Network net = {};
    Error err = {};
    std::string warnings;

    ~NetworkFixture() override
    {
        network_free(&net);
    }

    // Each change replaces the first occurrence of its text.
    bool read(const Changes &changes = {}, bool training = TRAINING, std::string text = CFG)
    {
        for (const auto &[from, to] : changes) text.replace(text.find(from), from.size(), to);
        folder.write("a.cfg", text);
        network_free(&net);
        err = {};
        bool ok = false;
        warnings = capture_stderr([&] { ok = network_read(&net, "a.cfg", training, &err); });
        EXPECT_EQ(ok, !failed(&err));
        return ok;
    }

    // What a cfg that must be refused is told.
    std::string errors(const Changes &changes, bool training = TRAINING, const std::string &text = CFG)
    {
        EXPECT_FALSE(read(changes, training, text));
        return err.message;
    }

    // What a cfg that must be accepted is told.
    std::string remarks(const Changes &changes, bool training = TRAINING)
    {
        EXPECT_TRUE(read(changes, training)) << err.message;
        return warnings;
    }
};
