// What makes a command line wrong in itself, beyond a single value's range. No file has been looked at yet.
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "command/arguments.h"
#include "data/image_list.h"
#include "image/tiles.h"
#include "image/video.h"

static void check_outputs(const Arguments *a, Error *err)
{
    if (a->out && a->command->bit == FOR_DEMO && named_like_video(a->out))
        fail(err, "%s would get JSON, not a video; write that with -out_filename", text_show(a->out).text);
    if (a->out_mot && (named_like_image(a->out_mot) || named_like_video(a->out_mot) || strcmp(a->out_mot, "-") == 0))
        fail(err, "-out_mot %s: name a text file, such as tracks.txt", text_show(a->out_mot).text);
    if (a->benchmark && a->track) fail(err, "-benchmark repeats one frame, so there is nothing to track or count");
    if (a->out_dir && !*a->out_dir) fail(err, "-out_dir needs the name of a folder");
    if (a->out_dir && a->no_drawings && !a->save_labels)
        fail(err, "-dont_draw leaves nothing to put into -out_dir; give one of them");
    if (a->out_dir && a->overwrite) fail(err, "-overwrite is for the labels beside the images, not for -out_dir");
    if (a->label_format && !(a->save_labels && a->out_dir))
        fail(err, "-label_format goes with -save_labels and -out_dir; add those, or leave it out");
}

static void check_flags(const Arguments *a, Error *err)
{
    check_outputs(a, err);
    if (a->nogpu && a->gpu_given && a->gpu >= 0)
        fail(err, "-nogpu contradicts the choice of GPU %d; give one of them", a->gpu);
    if (a->benchmark_layers && a->gpus.count > 1) fail(err, "-benchmark_layers times one device; name one in -gpus");
    if (a->benchmark && (a->prefix || a->out || a->out_filename))
        fail(err, "-benchmark writes no files; leave out -out_filename, -prefix and -json_file_output");
    if (a->out && a->command->bit != FOR_VALID && named_like_image(a->out))
        fail(err, "%s would get JSON, not an image; end its name with .json", text_show(a->out).text);
    if (a->out && strcmp(a->out, "-") == 0)
        fail(err, "results cannot go to standard output; name a file in place of -");
    if (a->overwrite && !a->save_labels) fail(err, "-overwrite goes with -save_labels; add that, or leave it out");
    if (a->thresh_given && !a->nms) fail(err, "-thresh goes with -nms; add that, or leave it out");
    if (a->split == MAP_ON_TEST && !a->dataset)
        fail(err, "a model has no list of test images; name a project folder or a .pt, and the data set after it");
    if (a->names && a->command->bit == FOR_MAP && !a->dataset)
        fail(err, "the .data file names the classes; leave out -names, or give a data set after the model");
    if (a->report && a->coco) fail(err, "-report does not follow COCO's rules; leave out -report or -coco");
    if (a->out_dir && a->command->bit == FOR_MAP && !a->report)
        fail(err, "-out_dir goes with -report; add that, or leave it out");
    if (a->points == 1) fail(err, "-points 1: use 2 or more recalls, or 0 for the whole curve");
    if (a->command->bit == FOR_ANCHORS && (!a->width || !a->height))
        fail(err, "give the size of the network's input, as in -width 416 -height 416");
}

static void check_settings(const Arguments *a, Error *err)
{
    for (int i = 0; i < a->settings.count; i++) {
        const char *text = a->settings.items[i];
        size_t length = strcspn(text, "=");
        std::string_view key = {text, length};
        if (!length || !text[length] || !text[length + 1] || strpbrk(text, " \t\r\n#;[]"))
            fail(err, "-set %s: use a key of [net] and its value without blanks, as in -set flip=0",
                 text_show(text).text);
        else if ((key == "max_batches" && a->epochs) || (key == "batch" && a->batch) ||
                 ((key == "width" || key == "height") && a->width))
            fail(err, "-set %s contradicts -epochs, -batch or -size; give one of them", text_show(text).text);
        else if (key == "tile" && a->tile_given)
            fail(err, "-set %s contradicts -tile; give one of them", text_show(text).text);
        for (const char *const *earlier = a->settings.items; earlier != a->settings.items + i; earlier++)
            if (strncmp(*earlier, text, length + 1) == 0 && strcmp(*earlier, text) != 0)
                fail(err, "-set %s contradicts -set %s; give one of them", text_show(text).text,
                     text_show(*earlier).text);
    }
}

static void check_operands(const Arguments *a, Error *err)
{
    CommandBit command = a->command->bit;
    const char *const *operands = a->operands;
    int layers;
    if ((command & FOR_PROJECT) && path_has_extension(operands[1], {".cfg"}))
        fail(err, "`train` takes a data set and a folder; did you mean `detector train`?");
    if ((command & (FOR_INIT | FOR_PROJECT)) && !*operands[1]) fail(err, "the output folder needs a name");
    if (command == FOR_IMPORT &&
        (!*path_name(operands[1]) || path_has_extension(operands[1], {".cfg", ".weights", ".names"})))
        fail(err, "\"%s\": give the three files' name without an extension, such as pets or models/pets",
             text_show(operands[1]).text);
    if (command == FOR_DETECT && operands[2] && !a->model_operand && named_like_image(operands[2]))
        fail(err, "%s has no trained weights; give them after it, or a .pt or a project folder in its place",
             text_show(operands[1]).text);
    if (command == FOR_EXPORT && !path_has_extension(operands[2], {".onnx"}))
        fail(err, "%s: the output's name must end in .onnx, the one format of `export`", text_show(operands[2]).text);
    if (command == FOR_PARTIAL && (!text_int(operands[3], &layers) || layers < 1))
        fail(err, "cannot keep %s layers; use a whole number from 1", text_show(operands[3]).text);
}

bool arguments_check(const Arguments *arguments, Error *err)
{
    check_flags(arguments, err);
    if (arguments->tile > 0 && arguments->tile < MIN_TILE)
        fail(err, "-tile %d: give a tile's side in pixels, from %d on, such as -tile 640", arguments->tile, MIN_TILE);
    check_settings(arguments, err);
    check_operands(arguments, err);
    return !failed(err);
}
