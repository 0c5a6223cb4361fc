// Opens the simulated machine's GPU as every command does, and loads networks on it.
#pragma once

#include <algorithm>

#include "files.h"
#include "gpu/gpu.h"
#include "infer/detector.h"
#include "simulator.h"
#include "train/trainer.h"

inline const RealGpu &gpu_called(const std::string &id)
{
    return *std::find_if(std::begin(GPUS), std::end(GPUS), [&](const RealGpu &gpu) { return gpu.id == id; });
}

// Some golden cases are a head alone, or have none.
inline bool takes_planes(const Network &net)
{
    return !net.head_count || (net.settings.channels != 1 && net.settings.channels != 3);
}

struct SimulatedGpu {
    Error err = {};
    Device *device = nullptr;
    std::string said;  // on standard error

    explicit SimulatedGpu(bool with_cudnn = false)
    {
        DeviceChoice choice = {false, 0, 1, 0, !with_cudnn};
        said = capture_stderr([&] { device = device_open(&choice, &err); });
        if (!device) throw std::runtime_error(err.message);
    }
    SimulatedGpu(const SimulatedGpu &) = delete;
    ~SimulatedGpu()
    {
        device->close(device);
        EXPECT_EQ(machine.allocated + machine.pinned, 0u) << "memory was not released";
    }

    // Loading captures a graph, for which every kernel of the plan is launched. Returns what was planned.
    MicroBatchSpec load_training(const Network &net, Precision precision = PRECISION_DEFAULT)
    {
        Size size = schedule_largest_size(&net.settings);
        TrainerOptions options = {precision, 1, &size, 1, 0, 0, takes_planes(net)};
        Trainer trainer;
        said +=
            capture_stderr([&] { EXPECT_TRUE(trainer_open(&trainer, &net, device, &options, &err)) << err.message; });
        MicroBatchSpec spec = trainer.spec;
        trainer_close(&trainer);
        return spec;
    }

    void load_inference(const Network &net, int images)
    {
        DetectorOptions options = {};
        options.batch = images;
        options.planar = takes_planes(net);
        Detector *detector = detector_open(&net, device, &options, &err);
        ASSERT_TRUE(detector) << err.message;
        detector_close(detector);
    }
};

// Its weights are all 0.
struct BlankNetwork : Network {
    explicit BlankNetwork(const std::string &path) : Network()
    {
        Error err = {};
        capture_stderr([&] { network_read(this, path.c_str(), false, &err) && network_allocate_params(this, &err); });
        if (failed(&err)) throw std::runtime_error(err.message);
    }
    BlankNetwork(const BlankNetwork &) = delete;
    ~BlankNetwork()
    {
        network_free(this);
    }
};
