// What both interfaces share: a network on its device.
#pragma once

#include <pthread.h>

#include <mutex>

#include "api/messages.h"
#include "gpu/gpu.h"
#include "infer/detector.h"
#include "model/model.h"

// Start from zeros and end with session_close, whatever failed in between.
struct Session {
    Arena arena;
    Model model;
    Device *device;
    Detector *detectors[2];
    int detector_count;
    pthread_mutex_t lock;
    struct CallingThread *callers;
    Session *next_open;
};

// Reads the files; without `weights` they are random, unless `cfg` is a .pt.
bool session_read(Session *session, const char *cfg, const char *weights, Error *err);

// Opens one more detector, and before the first the device.
Detector *session_start(Session *session, const DeviceChoice *choice, DetectorOptions options, Error *err);

// Runs `work` while no other thread is using the session.
template <typename Work>
auto session_take_turn(Session *session, Work work)
{
    pthread_mutex_lock(&session->lock);
    auto result = work();
    pthread_mutex_unlock(&session->lock);
    return result;
}

// Closing a GPU waits for the whole GPU, which CUDA forbids while another thread is capturing a graph. So opening and
// closing take turns; what is open runs side by side.
extern std::mutex device_turn;

template <typename Work>
auto device_take_turn(Work work)
{
    std::lock_guard<std::mutex> turn(device_turn);
    return work();
}

// What one thread has got from a session, which must last while other threads take their turns.
struct CallingThread {
    CallingThread *next;
    pid_t thread;
    Arena arena;  // freed with the session
    void *state;  // null at first
};

// The calling thread's, or null if it has none.
CallingThread *session_find_caller(const Session *session);

// The same, but a thread without one takes over that of a thread which has ended, or else gets a new one.
CallingThread *session_caller(Session *session, Error *err);

// The pixel_range of the open networks, for a function that is given none. False if two differ.
bool sessions_pixel_range(ValueRange *range);

// Frees the arena too, in which the session itself may live.
void session_close(Session *session);
