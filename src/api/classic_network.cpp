// Darknet's networks. Its callers name the threshold only after the prediction, but our heads apply it on the device.
// So a prediction uses the threshold that was last asked for, and is run again if that guess was wrong.
#include <algorithm>
#include <atomic>

#include "api/classic.h"

constexpr float FIRST_GUESS = 0.25f;

struct network {
    Session session;
    Detector *batched, *single;  // the same for a batch of 1; otherwise `single` is opened at its first use
    Detector *current;
    float threshold;
    const Detections *found;  // by `current` at that threshold; null without a prediction
};

// ---------------------------------------------------------------- loading

static std::atomic<int> process_gpu;
static thread_local int thread_gpu;
static thread_local bool thread_has_chosen;

void cuda_set_device(int gpu)
{
    process_gpu = thread_gpu = gpu;
    thread_has_chosen = true;
}

// Programs choose GPU 0 also where there is none, because Darknet's CPU build ignores that.
static Detector *start_detector(network *net, int batch, Error *err)
{
    int gpu = thread_has_chosen ? thread_gpu : process_gpu.load();
    DeviceChoice choice = {};
    choice.cpu = gpu < 0;
    choice.gpu = gpu > 0 ? gpu : -1;
    DetectorOptions options = {};
    options.batch = batch;
    options.planar = true;
    return session_start(&net->session, &choice, options, err);
}

static bool load(network *net, const char *cfg, const char *weights, int batch, Error *err)
{
    if (batch < 1) return fail(err, "a batch of %d; use 1 or more", batch);
    if (!session_read(&net->session, cfg, weights, err)) return false;
    net->threshold = FIRST_GUESS;
    net->current = net->batched = start_detector(net, batch, err);
    if (batch == 1) net->single = net->batched;
    return net->batched && (detector_batch(net->batched) == batch ||
                            fail(err, "%s: a batch of %d does not fit into the memory of the %s; one of %d does", cfg,
                                 batch, net->session.device->name, detector_batch(net->batched)));
}

network *load_network_custom(const char *cfg, const char *weights, int, int batch)
{
    Error err = {};
    Arena arena = {};
    network *net = ARENA_NEW(&arena, network, 1, &err);
    if (net) net->session.arena = arena;
    if (net && load(net, cfg, weights, batch, &err)) return net;
    free_network_ptr(net);
    error_tell("load_network", &err);
    return nullptr;
}

network *load_network(const char *cfg, const char *weights, int clear)
{
    return load_network_custom(cfg, weights, clear, 1);
}

void free_network_ptr(network *net)
{
    if (net) session_close(&net->session);
}

int network_width(network *net)
{
    return net ? net->session.net.settings.width : 0;
}

int network_height(network *net)
{
    return net ? net->session.net.settings.height : 0;
}

void init_cpu()
{
}

void reset_rnn(network *)
{
}

// ---------------------------------------------------------------- predicting

static bool check_network(const network *net, Error *err)
{
    return net || fail(err, "the network is null: it did not load");
}

// A prediction that fails must not leave the boxes of the one before.
static bool begin_prediction(network *net, Error *err)
{
    if (net) net->found = nullptr;
    return check_network(net, err);
}

static image input_planes(const network *net, Detector *detector)
{
    const Settings *settings = &net->session.net.settings;
    return {settings->width, settings->height, settings->channels, detector_planes(detector)};
}

static size_t input_size(const network *net)
{
    const Settings *settings = &net->session.net.settings;
    return (size_t)settings->width * settings->height * settings->channels;
}

static bool run(network *net, float threshold, Error *err)
{
    net->threshold = threshold;
    net->found = detector_detect_planes(net->current, threshold, err);
    return net->found != nullptr;
}

static float *predict(network *net, Error *err)
{
    return run(net, net->threshold, err) ? detector_output(net->current, err) : nullptr;
}

static float *predict_planes(network *net, const float *input, Error *err)
{
    if (!input) fail(err, "the input is null");
    if (!begin_prediction(net, err) || !input) return nullptr;
    std::copy_n(input, detector_batch(net->current) * input_size(net), detector_planes(net->current));
    return predict(net, err);
}

static float *predict_image(network *net, image picture, bool letter_box, Error *err)
{
    if (!begin_prediction(net, err) || !planes_check(picture, err)) return nullptr;
    const Network *described = &net->session.net;
    if (picture.c < described->settings.channels) {
        fail(err, "the image has %d channel%s, but %s has channels=%d", picture.c, picture.c == 1 ? "" : "s",
             described->cfg, described->settings.channels);
        return nullptr;
    }
    if (!net->single) net->single = start_detector(net, 1, err);
    if (!net->single) return nullptr;
    net->current = net->single;
    planes_fit(picture, input_planes(net, net->single), letter_box);
    return predict(net, err);
}

float *network_predict_ptr(network *net, const float *input)
{
    Error err = {};
    float *output = predict_planes(net, input, &err);
    error_tell(__func__, &err);
    return output;
}

float *network_predict_image(network *net, image picture)
{
    Error err = {};
    float *output = predict_image(net, picture, false, &err);
    error_tell(__func__, &err);
    return output;
}

float *network_predict_image_letterbox(network *net, image picture)
{
    Error err = {};
    float *output = predict_image(net, picture, true, &err);
    error_tell(__func__, &err);
    return output;
}

// ---------------------------------------------------------------- boxes

static detection *boxes_for(const char *function, network *net, float threshold, const BoxUnits *units, int *num)
{
    Error err = {};
    det_num_pair boxes = {};
    if (check_network(net, &err) && !net->found) fail(&err, "there is no prediction to take boxes from");
    if (!failed(&err) && (threshold == net->threshold || run(net, threshold, &err)))
        boxes = detections_export(&net->found[0], &net->session.net.settings, units, &err);
    if (num) *num = boxes.num;
    error_tell(function, &err);
    return boxes.dets;
}

detection *get_network_boxes(network *net, int w, int h, float thresh, float, const int *, int relative, int *num,
                             int letter)
{
    BoxUnits units = {w, h, relative != 0, letter != 0};
    return boxes_for(__func__, net, thresh, &units, num);
}

detection *make_network_boxes(network *net, float thresh, int *num)
{
    return boxes_for(__func__, net, thresh, nullptr, num);
}

// Of the image only `data` counts, as in Darknet.
static bool predict_batch(network *net, const float *input, int batch, float threshold, Error *err)
{
    if (!input) fail(err, "the image has no pixels");
    if (!begin_prediction(net, err) || !input) return false;
    if (batch < 1 || batch > detector_batch(net->batched))
        return fail(err, "a batch of %d, but the network was loaded for 1 to %d; see load_network_custom", batch,
                    detector_batch(net->batched));
    net->current = net->batched;
    std::copy_n(input, batch * input_size(net), detector_planes(net->batched));
    return run(net, threshold, err);
}

// After a failure the pairs are empty, since callers go through them without a check.
det_num_pair *network_predict_batch(network *net, image pictures, int batch, int w, int h, float thresh, float,
                                    const int *, int relative, int letter)
{
    Error err = {};
    BoxUnits units = {w, h, relative != 0, letter != 0};
    det_num_pair *pairs = CLASSIC_NEW(det_num_pair, max_int(batch, 0), &err);
    if (pairs && predict_batch(net, pictures.data, batch, thresh, &err))
        for (int i = 0; i < batch && !failed(&err); i++)
            pairs[i] = detections_export(&net->found[i], &net->session.net.settings, &units, &err);
    error_tell(__func__, &err);
    return pairs;
}
