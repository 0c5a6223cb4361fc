// The tables of flags.
#include <limits.h>

#include "cli/arguments.h"
#include "heads/prediction.h"
#include "net/network.h"

#define FIELD(name) offsetof(Arguments, name)

constexpr unsigned FOR_IMAGES = FOR_TEST | FOR_DETECT;
constexpr unsigned FOR_INFERENCE = FOR_IMAGES | FOR_VALID | FOR_MAP | FOR_RECALL | FOR_DEMO;
constexpr unsigned FOR_TRAINING = FOR_TRAIN | FOR_CLASS_TRAIN;
constexpr unsigned FOR_NETWORKS = FOR_INFERENCE | FOR_TRAINING | FOR_CLASS_VALID | FOR_PREDICT;
constexpr unsigned FOR_LISTS =
    FOR_TRAINING | FOR_CLASS_VALID | FOR_CHECK | FOR_VALID | FOR_MAP | FOR_RECALL | FOR_ANCHORS;

static_assert(PRECISION_FP32 == 1 && PRECISION_FP16 == 2 && PRECISION_BF16 == 3, "the order of -precision's words");

// clang-format off
static const Flag FLAG_ROWS[] = {
    {"-clear", nullptr, FOR_TRAINING, FLAG_SWITCH, FIELD(clear), nullptr, 0, 0,
     "count iterations from 0, whatever WEIGHTS has seen"},
    {"-seed", "N", FOR_TRAINING, FLAG_INT64, FIELD(seed), nullptr, 0, (double)INT64_MAX,
     "seed of the initial weights, the order of images and the augmentation", FIELD(seed_given)},
    {"-map", nullptr, FOR_TRAIN, FLAG_SWITCH, FIELD(map), nullptr, 0, 0,
     "measure mAP while training, and keep the best weights"},
    {"-map", nullptr, FOR_CHECK | FOR_DOCTOR, FLAG_SWITCH, FIELD(map), nullptr, 0, 0,
     "plan for training with -map"},
    {"-topk", nullptr, FOR_CLASS_TRAIN, FLAG_SWITCH, FIELD(map), nullptr, 0, 0,
     "measure accuracy while training, and keep the best weights"},
    {"-t", "N", FOR_CLASS_VALID | FOR_PREDICT, FLAG_INT, FIELD(top), nullptr, 0, INT_MAX,
     "take the N likeliest classes; by default the .data file's `top`, or 1"},
    {"-mAP_epochs", "N", FOR_TRAIN, FLAG_INT, FIELD(map_epochs), nullptr, 1, INT_MAX,
     "epochs between two measurements; by default 4, or more if they would slow training", FIELD(map_rule_given)},
    {"-patience", "N", FOR_TRAINING, FLAG_INT, FIELD(patience), nullptr, 1, INT_MAX,
     "validate while training, and stop once the best weights are N iterations old"},
    {"-iou_thresh", "X", FOR_TRAIN | FOR_MAP, FLAG_FLOAT, FIELD(iou_thresh), "0.5", 0, 1,
     "IoU above which a detection matches a label", FIELD(map_rule_given)},
    {"-thresh", "X", FOR_TRAIN | FOR_MAP, FLAG_FLOAT, FIELD(thresh), "0.25", 0, 1,
     "confidence above which detections count for TP, FP and F1", FIELD(map_rule_given)},
    {"-thresh", "X", FOR_TEST | FOR_DEMO, FLAG_FLOAT, FIELD(thresh), "0.25", 0, 1,
     "confidence above which an object is reported"},
    {"-thresh", "X", FOR_DETECT, FLAG_FLOAT, FIELD(thresh), "0.24", 0, 1,
     "confidence above which an object is reported"},
    {"-points", "N", FOR_MAP, FLAG_INT, FIELD(points), "0", 0, 1000000,
     "recalls sampled: 11 as in VOC 2007, 101 as in COCO, 0 for the whole curve", FIELD(map_rule_given)},
    {"-coco", nullptr, FOR_MAP, FLAG_SWITCH, FIELD(coco), nullptr, 0, 0,
     "print COCO's twelve figures instead"},
    {"-ext_output", nullptr, FOR_IMAGES | FOR_DEMO, FLAG_SWITCH, FIELD(ext_output), nullptr, 0, 0,
     "print each box in pixels"},
    {"-out", "FILE", FOR_IMAGES | FOR_DEMO, FLAG_TEXT, FIELD(out), nullptr, 0, 0,
     "write the objects to FILE as JSON"},
    {"-out", "NAME", FOR_VALID, FLAG_TEXT, FIELD(out), nullptr, 0, 0,
     "name the files in the `results` folder NAME<class>.txt or NAME.json"},
    {"-names", "FILE", FOR_EXPORT | FOR_DETECT, FLAG_TEXT, FIELD(names), nullptr, 0, 0,
     "the class names; by default those beside the cfg"},
    {"-size", "N|WxH", FOR_INFERENCE | FOR_EXPORT, FLAG_SIZE, FIELD(width), nullptr, 1, MAX_SIDE,
     "the network's input; by default the cfg's width and height"},
    {"-layout", "darknet|yolo", FOR_EXPORT, FLAG_CHOICE, FIELD(layout), nullptr, 0, 0,
     "the outputs and metadata; by default yolo, Ultralytics', for anchor-free models"},
    {"-dynamic", nullptr, FOR_EXPORT, FLAG_SWITCH, FIELD(dynamic), nullptr, 0, 0,
     "take any number of images, of any size"},
    {"-half", nullptr, FOR_EXPORT, FLAG_SWITCH, FIELD(half), nullptr, 0, 0,
     "store the weights and compute the layers in float16"},
    {"-nms", nullptr, FOR_EXPORT, FLAG_SWITCH, FIELD(nms), nullptr, 0, 0,
     "put NMS into the graph, which then gives the 300 best objects"},
    {"-thresh", "X", FOR_EXPORT, FLAG_FLOAT, FIELD(thresh), "0.25", 0, 1,
     "with -nms, the confidence above which an object is reported", FIELD(thresh_given)},
    {"-nms", "X", FOR_INFERENCE & ~FOR_RECALL, FLAG_FLOAT, FIELD(nms_limit), nullptr, 0.01f, 1,
     "IoU above which the weaker of two boxes goes; by default the cfg's nms_threshold"},
    {"-classes", "A,B,...", FOR_IMAGES | FOR_DEMO, FLAG_TEXT, FIELD(classes), nullptr, 0, 0,
     "report only these classes, given by name or number"},
    {"-out_dir", "FOLDER", FOR_IMAGES, FLAG_TEXT, FIELD(out_dir), nullptr, 0, 0,
     "put the drawings there, or with -save_labels a data set of the images"},
    {"-dont_draw", nullptr, FOR_IMAGES, FLAG_SWITCH, FIELD(no_drawings), nullptr, 0, 0,
     "save no drawings"},
    {"-label_format", "yolo|coco", FOR_IMAGES, FLAG_CHOICE, FIELD(label_format), nullptr, 0, 0,
     "the layout of the data set that -save_labels -out_dir writes; by default yolo"},
    {"-save_labels", nullptr, FOR_IMAGES, FLAG_SWITCH, FIELD(save_labels), nullptr, 0, 0,
     "write a label file for each image that has no labels yet"},
    {"-overwrite", nullptr, FOR_IMAGES, FLAG_SWITCH, FIELD(overwrite), nullptr, 0, 0,
     "let -save_labels replace existing labels, which are kept as .bak"},
    {"-c", "N", FOR_DEMO, FLAG_INT, FIELD(camera), "0", 0, 99,
     "without VIDEO, use camera number N"},
    {"-out_filename", "VIDEO", FOR_DEMO, FLAG_TEXT, FIELD(out_filename), nullptr, 0, 0,
     "write the frames to a .mp4, .mov, .mkv, .avi or .webm file"},
    {"-prefix", "P", FOR_DEMO, FLAG_TEXT, FIELD(prefix), nullptr, 0, 0,
     "write the frames as P_00000001.jpg and so on"},
    {"-json_file_output", "FILE", FOR_DEMO, FLAG_TEXT, FIELD(out), nullptr, 0, 0,
     "Darknet's name for -out"},
    {"-dontdraw_bbox", nullptr, FOR_DEMO, FLAG_SWITCH, FIELD(dont_draw), nullptr, 0, 0,
     "leave the boxes out of the frames"},
    {"-dont_show", nullptr, FOR_DEMO, FLAG_SWITCH, FIELD(dont_show), nullptr, 0, 0,
     "open no window"},
    {"-s", "N", FOR_DEMO, FLAG_INT, FIELD(frame_skip), "0", 0, 1000000,
     "pass over N frames after each one"},
    {"-time_limit_sec", "SECONDS", FOR_DEMO | FOR_TRAINING, FLAG_FLOAT, FIELD(time_limit), "0", 0, 1e9,
     "stop after this long; 0 for no limit"},
    {"-benchmark", nullptr, FOR_DEMO, FLAG_SWITCH, FIELD(benchmark), nullptr, 0, 0,
     "measure FPS on the first frame alone, for 10 seconds or the time limit"},
    {"-avgframes", "N", FOR_DEMO, FLAG_INT, FIELD(average_frames), nullptr, 0, INT_MAX,
     "accepted for Darknet's sake; it has no effect there either"},
    {"-letter_box", nullptr, FOR_INFERENCE | FOR_ANCHORS, FLAG_SWITCH, FIELD(letter_box), nullptr, 0, 0,
     "keep the images' aspect ratio, as letter_box=1 in the cfg does"},
    {"-num_of_clusters", "N", FOR_ANCHORS, FLAG_INT, FIELD(clusters), "5", 1, MAX_ANCHORS,
     "the number of anchors"},
    {"-width", "N", FOR_ANCHORS, FLAG_INT, FIELD(width), nullptr, 1, MAX_SIDE,
     "the width of the network's input, in cells for a [region] layer; required"},
    {"-height", "N", FOR_ANCHORS, FLAG_INT, FIELD(height), nullptr, 1, MAX_SIDE,
     "the height of the network's input, in cells for a [region] layer; required"},
    {"-seed", "N", FOR_ANCHORS, FLAG_INT64, FIELD(seed), "0", 0, (double)INT64_MAX,
     "seed of the anchors' starting sizes"},
    {"-model", "NAME", FOR_INIT, FLAG_TEXT, FIELD(model), nullptr, 0, 0,
     "a shipped model such as yolo11s, or a cfg; by default that of a .pt, or yolov7-tiny"},
    {"-size", "N|WxH", FOR_INIT, FLAG_SIZE, FIELD(width), nullptr, 1, MAX_SIDE,
     "the input; by default the images' shape with the model's number of pixels"},
    {"-weights", "FILE", FOR_INIT, FLAG_TEXT, FIELD(weights), nullptr, 0, 0,
     "start from these .weights or this .pt; classes of the same name are kept"},
    {"-seed", "N", FOR_INIT, FLAG_INT64, FIELD(seed), "0", 0, (double)INT64_MAX,
     "seed of the split, the anchors and any new head"},
    {"-skip_bad", nullptr, FOR_LISTS | FOR_INIT, FLAG_SWITCH, FIELD(skip_bad), nullptr, 0, 0,
     "leave out images with errors instead of stopping"},
    {"-cache", "MIB", FOR_TRAINING, FLAG_INT, FIELD(cache), nullptr, 0, INT_MAX,
     "keep at most this much of decoded images, on the GPU and the host together", FIELD(cache_given)},
    {"-show_imgs", nullptr, FOR_TRAINING, FLAG_SWITCH, FIELD(show_images), nullptr, 0, 0,
     "save the first 100 augmented samples, with their labels, as aug_*.jpg"},
    {"-benchmark_layers", nullptr, FOR_TRAINING, FLAG_SWITCH, FIELD(benchmark_layers), nullptr, 0, 0,
     "print each layer's time instead of training"},
    {"-i", "N", FOR_NETWORKS | FOR_CHECK, FLAG_INT, FIELD(gpu), nullptr, -1, INT_MAX,
     "use GPU number N; -1 is the CPU", FIELD(gpu_given)},
    {"-i", "N", FOR_DOCTOR, FLAG_INT, FIELD(gpu), nullptr, 0, INT_MAX,
     "examine GPU number N", FIELD(gpu_given)},
    {"-gpus", "N,N,...", FOR_TRAINING, FLAG_GPUS, FIELD(gpu), nullptr, 0, MAX_GPUS,
     "train on these GPUs, which share the cfg's batch", FIELD(gpu_given)},
    {"-gpus", "N", (FOR_NETWORKS & ~FOR_TRAINING) | FOR_CHECK, FLAG_GPUS, FIELD(gpu), nullptr, 0, 1,
     "the same as -i", FIELD(gpu_given)},
    {"-rank_timeout", "SECONDS", FOR_TRAINING, FLAG_FLOAT, FIELD(rank_timeout), "300", 1, 1e9,
     "end the job once a rank has kept the others waiting this long"},
    {"-nogpu", nullptr, FOR_NETWORKS | FOR_CHECK, FLAG_SWITCH, FIELD(nogpu), nullptr, 0, 0,
     "run on the CPU"},
    {"-precision", "fp32|fp16|bf16", FOR_NETWORKS | FOR_CHECK | FOR_DOCTOR, FLAG_CHOICE, FIELD(precision), nullptr, 0, 0,
     "type of the activations; by default the fastest that the hardware runs well"},
    {"-threads", "N", FOR_NETWORKS | FOR_LISTS | FOR_INIT, FLAG_INT, FIELD(threads), nullptr, 1, 1024,
     "host threads; by default one per core"},
    {"-gpu_memory", "MIB", FOR_NETWORKS | FOR_CHECK | FOR_DOCTOR, FLAG_INT, FIELD(gpu_memory), nullptr, 1, INT_MAX,
     "take at most this much GPU memory"},
    {"-dont_show", nullptr, FOR_NETWORKS & ~FOR_DEMO, FLAG_SWITCH, FIELD(dont_show), nullptr, 0, 0,
     "accepted for Darknet's sake; this command opens no window"},
};

static const char *const INHERITED_ROWS[] = {
    "-avgframes", "-benchmark", "-benchmark_layers", "-c", "-clear", "-dont_show", "-dontdraw_bbox", "-ext_output",
    "-gpus", "-i", "-json_file_output", "-map", "-mAP_epochs", "-nogpu", "-num_of_clusters", "-out", "-out_filename",
    "-prefix", "-s", "-save_labels", "-show_imgs", "-t", "-time_limit_sec", "-topk",
};

static const AbsentFlag ABSENT_ROWS[] = {
    {"-chart", true}, {"-check_mistakes", false}, {"-hier", true}, {"-show", false},
    {"-http_post_host", true}, {"-json_port", true}, {"-mjpeg_port", true},  // no command opens a port
};
// clang-format on

const Table<Flag> FLAGS = {FLAG_ROWS, COUNT_OF(FLAG_ROWS)};
const Table<const char *> INHERITED_FLAGS = {INHERITED_ROWS, COUNT_OF(INHERITED_ROWS)};
const Table<AbsentFlag> ABSENT_FLAGS = {ABSENT_ROWS, COUNT_OF(ABSENT_ROWS)};
