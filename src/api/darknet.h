/* libdarknet.so, for C and C++: a small interface for new programs, and then Darknet's own. See docs/library.md.
 *
 * No function ends the process. Threads that share a detector or a network take turns, and each keeps its own results;
 * separate ones run side by side. Close one only when no other thread is using it. */
#ifndef DARKNET_H
#define DARKNET_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---------------------------------------------------------------- the darknet_* interface
 *
 * The structs keep their sizes: a new field takes the place of reserved ones, and its 0 means what happened before. So
 * start each struct that you pass from all zeros. Options may be null, and their zeros are the defaults.
 *
 * A `cfg` may be the name of a shipped model, such as "yolo11s". But for training, it may also be an Ultralytics .pt,
 * with null for `weights`.
 *
 * A field named like a flag of the command line does what that flag does. `cancel` may point to an int which any
 * thread, or a signal handler, sets to other than 0 to end the work early. */

enum { DARKNET_ANY = 0, DARKNET_CPU = 1, DARKNET_GPU = 2 };
enum { DARKNET_RGB = 0, DARKNET_BGR = 1, DARKNET_GREY = 2 };
enum { DARKNET_FP32 = 1, DARKNET_FP16 = 2, DARKNET_BF16 = 3 };

/* Why the calling thread's latest failure happened, in either interface; empty before the first. */
const char *darknet_last_error(void);

/* The kind of that failure. */
enum {
    DARKNET_ERROR_INPUT = 1,     /* an argument or what a file holds is wrong */
    DARKNET_ERROR_NOT_FOUND = 2, /* a file is missing */
    DARKNET_ERROR_IO = 3,        /* the system has refused something else, as on a full disk */
    DARKNET_ERROR_MEMORY = 4,    /* the host's or the GPU's has run out */
    DARKNET_ERROR_GPU = 5,       /* the GPU, its driver or its libraries have failed or are missing */
    DARKNET_ERROR_DIVERGED = 6,  /* the loss is no longer finite */
    DARKNET_ERROR_CANCELLED = 7
};
int darknet_last_error_kind(void);

/* The library prints nothing. Its messages, without a final line break, go to `write`, and the state of long jobs to
 * `progress`, until `done` equals `count`. Either may be null. Any thread may call them, and several at once. They hold
 * for the whole process, so set them while no other thread is in the library. They must not call it. They run
 * in the C locale. */
enum {
    DARKNET_LOG_VERBOSE = 0,
    DARKNET_LOG_NOTE = 1,
    DARKNET_LOG_RESULT = 2, /* a line of a table or a summary */
    DARKNET_LOG_WARNING = 3,
    DARKNET_LOG_ERROR = 4
};
void darknet_set_log(void (*write)(void *context, int level, const char *text),
                     void (*progress)(void *context, const char *what, int done, int count), void *context);

/* -------------------------------- detecting */

struct darknet_options {
    int device;        /* DARKNET_ANY is the first GPU, or the CPU on a machine without one */
    int gpu;           /* its number, for DARKNET_GPU */
    int batch;         /* images that run at once, by default 1; fewer if memory is short */
    int threads;       /* by default one per core */
    int letter_box;    /* 1: keep the images' aspect ratio, even if the cfg does not say so */
    int precision;     /* DARKNET_FP32 and so on; by default DARKNET_PRECISION's, or the fastest that runs well */
    int gpu_memory;    /* the most to take, in MiB */
    int width, height; /* of the network's input; by default the cfg's */
    int reserved[7];
};

/* Interleaved 8-bit pixels, of any size. */
struct darknet_image {
    const unsigned char *pixels;
    int width, height;
    int stride; /* bytes from one row to the next; 0 if rows have no padding */
    int format; /* DARKNET_RGB, DARKNET_BGR or DARKNET_GREY */
    int reserved[10];
};

/* A box with one of its classes. */
struct darknet_object {
    int image; /* its place among the images of the call */
    int class_id;
    float score;
    float left, top, width, height; /* in pixels of the image, not clipped */
    int reserved[9];
};

struct darknet_detector;

/* Returns null on failure. */
struct darknet_detector *darknet_open(const char *cfg, const char *weights, const struct darknet_options *options);

/* Finds the objects with a score above `threshold` in any number of images. Of two that overlap by more than `overlap`
 * the weaker is dropped; 0 drops none. `detector test` uses 0.25 and 0.45.
 *
 * Returns their number, or -1 on failure. They are ordered by image and then by falling score, and last until this
 * thread's next call on the detector or, if the thread ends, until any next call. */
int darknet_detect(struct darknet_detector *detector, const struct darknet_image *images, int count, float threshold,
                   float overlap, const struct darknet_object **objects);

/* The classes' names, found as by `darknet detect`. They last until the detector is closed. Returns their number, or -1
 * on failure. */
int darknet_class_names(struct darknet_detector *detector, const char *const **names);

void darknet_close(struct darknet_detector *detector);

/* -------------------------------- `detector init` */

struct darknet_init_options {
    const char *model; /* a cfg, a shipped model's name or a .pt */
    const char *weights;
    const volatile int *cancel;
    long long seed;
    int width, height; /* both or neither */
    int skip_bad, threads;
    int reserved[20];
};

/* Makes `folder` ready for training, with model.data and model.cfg. Returns 0, or -1 with the folder as it was. */
int darknet_init(const char *dataset, const char *folder, const struct darknet_init_options *options);

/* -------------------------------- `detector map` */

struct darknet_validate_options {
    const volatile int *cancel;
    int device, gpu, threads, precision, gpu_memory; /* as in darknet_options */
    int letter_box, skip_bad;
    float iou_thresh, thresh; /* by default 0.5 and 0.25 */
    int points;
    int width, height; /* as in darknet_options */
    int reserved[18];
};

/* Of one class, or of all. The counts, precision and recall are those of the detections above `thresh`. */
struct darknet_score {
    const char *name; /* null for all classes */
    double ap;        /* at `iou_thresh`; for all classes the mAP, over those that have labels */
    double precision, recall;
    int labels, true_positives, false_positives;
    int reserved[13];
};

/* Only the library makes these. */
struct darknet_metrics {
    struct darknet_score all;
    const struct darknet_score *classes;
    int class_count;
    int images;
    /* As `-coco` prints them: AP, AP50, AP75, AP by size, AR by detections, AR by size. -1 where there is no label of
     * that size, and all of them during training. */
    double coco[12];
    int reserved[12];
};

/* Scores the `valid` list of the .data file. Returns null on failure. */
struct darknet_metrics *darknet_validate(const char *data, const char *cfg, const char *weights,
                                         const struct darknet_validate_options *options);
void darknet_free_metrics(struct darknet_metrics *metrics);

/* -------------------------------- `detector train` */

struct darknet_train_options {
    const volatile int *cancel; /* during darknet_train_open it fails the call; later the run saves and ends */
    long long seed;
    int seed_given; /* 1: use `seed`. Otherwise a new run draws one, and a resumed run keeps its own */
    int device, gpu, threads, precision, gpu_memory; /* as in darknet_options */
    int clear, skip_bad;
    int cache; /* in MiB; -1 caches nothing */
    int map, map_epochs, patience;
    float iou_thresh, thresh; /* by default 0.5 and 0.25 */
    float time_limit;         /* in seconds */
    int reserved[45];
};

/* An iteration, or a validation after it. What it points to lasts until the next call on the trainer. */
struct darknet_step {
    const struct darknet_metrics *metrics; /* null unless this is a validation */
    long long images;                      /* trained on so far */
    double best_map;                       /* 0 before the first validation */
    int iteration, max_iterations;
    float loss, average_loss, learning_rate;
    float seconds; /* that it took */
    int reserved[20];
};

enum { DARKNET_COMPLETE = 1, DARKNET_TIME_LIMIT = 2, DARKNET_PATIENCE = 3, DARKNET_CANCELLED = 4, DARKNET_FAILED = 5 };

struct darknet_train_result {
    double best_map;
    int end; /* DARKNET_COMPLETE and so on */
    int iteration;
    char weights[4096];      /* the final weights, or else the last good checkpoint, from which to resume; or empty */
    char best_weights[4096]; /* empty without `map` */
    int reserved[28];
};

struct darknet_trainer;

/* Without `weights` it starts from those that the .data file names, or from random ones; a checkpoint resumes its run.
 * Returns null on failure. One thread at a time may use a trainer. */
struct darknet_trainer *darknet_train_open(const char *data, const char *cfg, const char *weights,
                                           const struct darknet_train_options *options);

/* Trains on and returns 1, or 0 once the run is over or has failed. Either argument may be null. */
int darknet_train_step(struct darknet_trainer *trainer, struct darknet_step *step);

/* Saves a run that is not over, and frees the trainer. Returns 0, or -1 if the run has failed or `trainer` is null.
 * `result` may be null, and is filled either way. */
int darknet_train_close(struct darknet_trainer *trainer, struct darknet_train_result *result);

/* -------------------------------- `export` */

enum { DARKNET_LAYOUT_DARKNET = 1, DARKNET_LAYOUT_YOLO = 2 };

struct darknet_export_options {
    const char *names;
    int width, height; /* as in darknet_options */
    int layout;        /* by default DARKNET_LAYOUT_YOLO for an anchor-free model, or with `nms` */
    int dynamic, half, nms;
    float thresh; /* with `nms`; by default 0.25 */
    int reserved[23];
};

/* Writes `path`, which ends in .onnx. Returns 0, or -1 on failure. */
int darknet_export(const char *cfg, const char *weights, const char *path,
                   const struct darknet_export_options *options);

/* ---------------------------------------------------------------- the interface of AlexeyAB's Darknet
 *
 * Its callers expect no failure. So one is also printed on stderr, the result is null, zero or empty, and every
 * function takes such a result as its argument. */

struct network;

struct box {
    float x, y; /* the centre */
    float w, h;
};

struct image {
    int w, h, c;
    float *data; /* planes of red, green and blue, from 0 to 1 */
};

struct metadata {
    int classes;
    char **names;
};

struct detection {
    struct box bbox;
    int classes;
    int best_class_idx; /* of the highest `prob`; -1 if all are 0 */
    float *prob;        /* each class's score; 0 where at or below the threshold, or suppressed */
    float *mask;
    float objectness;
    int sort_class;
    float *uc;
    int points;
    float *embeddings;
    int embedding_size;
    float sim;
    int track_id;
};

struct det_num_pair {
    int num;
    struct detection *dets;
};

#ifndef __cplusplus
typedef struct network network;
typedef struct box box;
typedef struct image image;
typedef struct metadata metadata;
typedef struct detection detection;
typedef struct det_num_pair det_num_pair;
#endif

/* Chooses the GPU of the networks loaded afterwards; -1 is the CPU. A thread that has not chosen follows the others. */
void cuda_set_device(int gpu);

/* Without `weights` they are random. `clear` has no effect, and load_network has a batch of 1. */
network *load_network(const char *cfg, const char *weights, int clear);
network *load_network_custom(const char *cfg, const char *weights, int clear, int batch);
void free_network_ptr(network *net);
int network_width(network *net);
int network_height(network *net);

/* The classes of a .data file. free_ptrs frees the names. */
metadata get_metadata(const char *data_file);
void free_ptrs(void **pointers, int count);

image make_image(int w, int h, int c);
image load_image_color(const char *path, int w, int h); /* 0, 0 keeps its size */
image letterbox_image(image from, int w, int h);
void copy_image_from_bytes(image to, const char *interleaved);
void rgbgr_image(image picture);
void free_image(image picture);

/* These return the last layer's output, which lasts until the thread's next prediction. `input` is a whole batch at
 * the network's size. The other two fit one image to that size, and set the batch of network_predict_ptr to 1. */
float *network_predict_ptr(network *net, const float *input);
float *network_predict_image(network *net, image picture);
float *network_predict_image_letterbox(network *net, image picture);

/* The boxes of the first image in the thread's last prediction, or in the network's if the thread has made none. They
 * are those before non-maximum suppression: in fractions if `relative`, else in pixels of a w x h image. `letter`
 * undoes letterboxing. `hier` and `map` have no effect. */
detection *get_network_boxes(network *net, int w, int h, float thresh, float hier, const int *map, int relative,
                             int *num, int letter);
detection *make_network_boxes(network *net, float thresh, int *num); /* as many, but blank */
void free_detections(detection *dets, int count);

/* Predicts and gives each image's boxes. `pictures.data` holds `batch` images at the network's size. */
det_num_pair *network_predict_batch(network *net, image pictures, int batch, int w, int h, float thresh, float hier,
                                    const int *map, int relative, int letter);
void free_batch_detections(det_num_pair *pairs, int count);

/* Non-maximum suppression by IoU: class by class, or once by objectness. Both sort the array, the strongest first. */
void do_nms_sort(detection *dets, int count, int classes, float limit);
void do_nms_obj(detection *dets, int count, int classes, float limit);

/* These do nothing. */
void init_cpu(void);
void reset_rnn(network *net);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
