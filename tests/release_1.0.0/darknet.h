/* libdarknet.so, for C and C++: a small interface for new programs, and then Darknet's own. See docs/library.md.
 *
 * No function ends the process. A detector or a network serves one thread at a time, which may be any thread; separate
 * ones run side by side. */
#ifndef DARKNET_H
#define DARKNET_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---------------------------------------------------------------- the darknet_* interface
 *
 * The structs keep their sizes: a new field takes the place of reserved ones, and its 0 means what happened before. So
 * start each struct that you pass from all zeros. */

enum { DARKNET_ANY = 0, DARKNET_CPU = 1, DARKNET_GPU = 2 };
enum { DARKNET_RGB = 0, DARKNET_BGR = 1, DARKNET_GREY = 2 };

/* Zeros are the defaults. */
struct darknet_options {
    int device;     /* DARKNET_ANY is the first GPU, or the CPU on a machine without one */
    int gpu;        /* its number, for DARKNET_GPU */
    int batch;      /* images that run at once, by default 1; fewer if memory is short */
    int threads;    /* by default one per core */
    int letter_box; /* 1: keep the images' aspect ratio, even if the cfg does not say so */
    int reserved[11];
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

/* `options` may be null. Returns null on failure. */
struct darknet_detector *darknet_open(const char *cfg, const char *weights, const struct darknet_options *options);

/* Finds the objects with a score above `threshold` in any number of images. Of two that overlap by more than `overlap`
 * the weaker is dropped; 0 drops none. `detector test` uses 0.25 and 0.45.
 *
 * Returns their number, or -1 on failure. They are ordered by image and then by falling score, and last until the
 * detector's next call. */
int darknet_detect(struct darknet_detector *detector, const struct darknet_image *images, int count, float threshold,
                   float overlap, const struct darknet_object **objects);

void darknet_close(struct darknet_detector *detector);

/* Why the calling thread's latest failure happened, in either interface; empty before the first. */
const char *darknet_last_error(void);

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

/* These return the last layer's output, which lasts until the next prediction. `input` is a whole batch at the
 * network's size. The other two fit one image to that size, and set the batch of network_predict_ptr to 1. */
float *network_predict_ptr(network *net, const float *input);
float *network_predict_image(network *net, image picture);
float *network_predict_image_letterbox(network *net, image picture);

/* The boxes of the last prediction's first image, before non-maximum suppression: in fractions if `relative`, else in
 * pixels of a w x h image. `letter` undoes letterboxing. `hier` and `map` have no effect. */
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
