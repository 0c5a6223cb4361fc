#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "data/paths.h"
#include "detect/frames.h"
#include "detect/relabel.h"

constexpr float TEST_OVERLAP = 0.45f;
constexpr char PICTURE[] = "predictions.jpg";

struct Test {
    const Arguments *arguments;
    Model model;
    FrameFile frames;  // with -out
    int images, unreadable;
};

// Boxes are drawn in colour, also where the network saw the image in grey.
static bool save_picture(const char *path, Image *image, const Objects *objects, Error *err)
{
    if (image->c != 3) {
        image_free(image);
        if (!image_load(path, 3, 0, image, err)) return false;
    }
    objects_draw(objects, image);
    return image_save(PICTURE, image, err);
}

static bool save_labels(const char *image_path, const Detections *found, Arena *arena, Error *err)
{
    const char *path = label_path(image_path, arena, err);
    return path && labels_replace(path, found, err);
}

static bool report_image(Test *test, const char *path, Image *image, Arena *arena, Error *err)
{
    const Arguments *arguments = test->arguments;
    double start = seconds_now();
    Detections found;
    if (!detector_detect(test->model.detector, image, {arguments->thresh, TEST_OVERLAP}, &found, err)) return false;
    printf("%s: Predicted in %f milli-seconds.\n", path, 1000 * (seconds_now() - start));
    Objects objects;
    if (!objects_list(&found, test->model.names, arena, &objects, err)) return false;
    objects_print(&objects, arguments->ext_output, image->w, image->h);
    if (arguments->out) frames_add(&test->frames, test->images, path, &objects);
    if (arguments->save_labels && !save_labels(path, &found, arena, err)) return false;
    if (!save_picture(path, image, &objects, err)) return false;
    if (test->images - test->unreadable == 1) note("The boxes are drawn in %s", PICTURE);
    return true;
}

// A path from Windows is tried with its backslashes turned too.
static bool load_image(const char **path, int channels, Arena *arena, Image *image, Error *err)
{
    Candidates candidates;
    if (!path_candidates(*path, "", arena, &candidates, err)) return false;
    *path = candidates.paths[max_int(candidates_find(&candidates), 0)];
    return image_load(*path, channels, 0, image, err);
}

// An unreadable image is a fault in `unreadable`, and the call succeeds.
static bool test_image(Test *test, const char *path, Error *unreadable, Error *err)
{
    Arena arena = {};
    Image image = {};
    bool loaded = load_image(&path, test->model.net.settings.channels, &arena, &image, unreadable);
    test->images++;
    test->unreadable += !loaded;
    bool ok = !loaded || report_image(test, path, &image, &arena, err);
    image_free(&image);
    arena_free(&arena);
    return ok;
}

// A program on the other end of a pipe takes the prompt as the sign that an image is done, so it is flushed.
static char *prompt(TextReader *reader, Error *err)
{
    fputs("Enter Image Path: ", stdout);
    fflush(stdout);
    char *line = text_next(reader, err);
    if (!line || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) putchar('\n');
    return line ? text_unquote(line) : nullptr;
}

static bool test_input(Test *test, Error *err)
{
    TextReader *reader = ARENA_NEW(&test->model.arena, TextReader, 1, err);
    if (!reader) return false;
    text_attach(reader, stdin, "standard input");
    while (const char *path = prompt(reader, err)) {
        Error unreadable = {};
        if (!test_image(test, path, &unreadable, err)) return false;
        if (failed(&unreadable)) warn("%s:%d: %s", reader->name, reader->line, unreadable.message);
    }
    if (test->unreadable) fail(err, "%d of %d images could not be read", test->unreadable, test->images);
    return !reader->broken;
}

static bool test_all(Test *test, Error *err)
{
    const char *image = test->arguments->operands[3], *out = test->arguments->out;
    ImageInfo info;
    if (image && !image_probe(image, &info, err)) return false;
    if (out && !frames_open(&test->frames, out, err)) return false;
    bool complete = model_start_single(&test->model, test->arguments, err) &&
                    (image ? test_image(test, image, err, err) && !failed(err) : test_input(test, err));
    if (out && complete) frames_commit(&test->frames, err);
    if (out && !complete) frames_abandon(&test->frames);
    return !failed(err);
}

bool run_detector_test(const Arguments *arguments, Error *err)
{
    Test test = {};
    test.arguments = arguments;
    bool ok = model_read(&test.model, arguments, err) && test_all(&test, err);
    model_close(&test.model);
    return ok;
}
