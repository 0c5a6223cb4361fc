#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "cli/prompt.h"
#include "data/list.h"
#include "data/paths.h"
#include "detect/frames.h"
#include "detect/gallery.h"
#include "detect/relabel.h"

constexpr float TEST_OVERLAP = 0.45f;
constexpr char PICTURE[] = "predictions.jpg";

struct Test {
    const Arguments *arguments;
    Model model;
    FrameFile frames;  // with -out
    int images, unreadable;
    bool drawn;
};

static Thresholds thresholds(const Test *test)
{
    return {test->arguments->thresh, TEST_OVERLAP};
}

// Boxes are drawn in colour, also where the network saw the image in grey. An empty `image` is loaded here.
static bool save_picture(Test *test, const char *path, Image *image, const Objects *objects, Error *err)
{
    if (image->c != 3) {
        image_free(image);
        if (!image_load(path, 3, 0, image, err)) return false;
    }
    objects_draw(objects, image);
    if (!image_save(PICTURE, image, err)) return false;
    if (!test->drawn) note("The boxes are drawn in %s", PICTURE);
    test->drawn = true;
    return true;
}

static bool save_labels(const char *image_path, const Detections *found, Arena *arena, Error *err)
{
    const char *path = label_path(image_path, arena, err);
    return path && labels_replace(path, found, err);
}

static bool report_objects(Test *test, const Sample *image, double seconds, const Detections *found, Arena *arena,
                           Objects *objects, Error *err)
{
    const Arguments *arguments = test->arguments;
    printf("%s: Predicted in %f milli-seconds.\n", image->path, 1000 * seconds);
    if (!objects_list(found, test->model.names, arena, objects, err)) return false;
    objects_print(objects, arguments->ext_output, image->w, image->h);
    if (arguments->out) frames_add(&test->frames, test->images, image->path, objects);
    return !arguments->save_labels || save_labels(image->path, found, arena, err);
}

// ---------------------------------------------------------------- one image at a time

static bool detect_image(Test *test, const char *path, Image *image, Arena *arena, Error *err)
{
    double start = seconds_now();
    Detections found;
    if (!detector_detect(test->model.detector, image, thresholds(test), &found, err)) return false;
    Sample sample = {path, 0, image->w, image->h, nullptr, 0, 0};
    Objects objects;
    return report_objects(test, &sample, seconds_now() - start, &found, arena, &objects, err) &&
           save_picture(test, path, image, &objects, err);
}

// An unreadable image is a fault in `unreadable`, and the call succeeds.
static bool test_image(Test *test, const char *written, Error *unreadable, Error *err)
{
    Arena arena = {};
    Image image = {};
    const char *path = locate_image(written, &arena, unreadable);
    bool loaded = path && image_load(path, test->model.net.settings.channels, 0, &image, unreadable);
    test->images++;
    test->unreadable += !loaded;
    bool ok = !loaded || detect_image(test, path, &image, &arena, err);
    image_free(&image);
    arena_free(&arena);
    return ok;
}

static bool test_dialogue(Test *test, TextReader *reader, Error *err)
{
    if (!model_start_single(&test->model, test->arguments, err)) return false;
    while (const char *path = prompt(reader, err)) {
        Error unreadable = {};
        if (!test_image(test, path, &unreadable, err)) return false;
        if (failed(&unreadable)) warn("%s:%d: %s", INPUT, reader->line, unreadable.message);
    }
    return !reader->broken;
}

// ---------------------------------------------------------------- a list, in batches

struct ListPass {
    Test *test;
    bool operands;   // the images are those of the command line: no prompts, and a picture each
    Sample *listed;  // those whose header can be read are in Model::valid too
    int count;
    int batch_end;  // the first sample after the batch that is being reported
    double batch_arrival, seconds_each;
    const char *last_path;  // of the last image reported, with its objects in `arena`
    Objects last_objects;
    Arena arena;
    Gallery gallery;
};

static bool add_to_list(ListPass *pass, const char *path, int line, Error *err)
{
    if (pass->count == LIST_MAX_IMAGES) return fail(err, "more than the limit of %d images", LIST_MAX_IMAGES);
    pass->listed = ARENA_GROW(&pass->test->model.arena, Sample, pass->listed, pass->count, err);
    if (!pass->listed) return false;
    pass->listed[pass->count] = {path, line, 0, 0, nullptr, 0, pass->count};
    pass->count++;
    return true;
}

static bool read_list(ListPass *pass, TextReader *reader, Error *err)
{
    Arena *arena = &pass->test->model.arena;
    while (char *line = text_next(reader, err)) {
        const char *written = arena_printf(arena, err, "%s", text_unquote(text_drop_empty_cells(line)));
        const char *path = written ? locate_image(written, arena, err) : nullptr;
        if (!path || !add_to_list(pass, path, reader->line, err)) return false;
    }
    return !reader->broken;
}

// The pictures of an earlier run may lie below a folder, and are passed over.
static bool read_operand(ListPass *pass, const char *operand, Error *err)
{
    Sample image = {operand, 0, 0, 0, nullptr, 0, 0};
    Dataset images = {operand, &image, 1, 1};
    if (folder_exists(operand) && !list_read(operand, &pass->test->model.arena, &images, err)) return false;
    int before = pass->count;
    for (const Sample *s = images.samples; s != images.samples + images.count; s++)
        if (!gallery_holds(s->path) && !add_to_list(pass, s->path, 0, err)) return false;
    if (pass->count > before) return true;
    if (images.count == 0) return fail(err, "%s: no image in this folder or below it", text_show(operand).text);
    return fail(err, "%s: the pictures go into %s/ and could replace this; run from another folder",
                text_show(operand).text, GALLERY_FOLDER);
}

static bool read_headers(ListPass *pass, Error *err)
{
    Model *model = &pass->test->model;
    Sample *readable = ARENA_NEW(&model->arena, Sample, pass->count, err);
    Pool *pool = readable ? pool_open(pass->test->arguments->threads, err) : nullptr;
    if (!pool) return false;
    pool_for(pool, pass->count, [&](int i, int) {
        Sample *sample = &pass->listed[i];
        ImageInfo info;
        Error told_in_turn = {};
        if (!image_probe(sample->path, &info, &told_in_turn)) return;
        sample->w = info.w;
        sample->h = info.h;
    });
    pool_close(pool);
    Sample *end = std::copy_if(pass->listed, pass->listed + pass->count, readable, [](Sample s) { return s.w > 0; });
    model->valid = {pass->operands ? "the command line" : INPUT, readable, (int)(end - readable), pass->count};
    return true;
}

// The images before `position` that have not been reported were unreadable. Reading one again tells why.
static void prompt_up_to(ListPass *pass, int position)
{
    Test *test = pass->test;
    for (; test->images < position; test->images++, test->unreadable++) {
        const Sample *sample = &pass->listed[test->images];
        if (!pass->operands) puts(PROMPT);
        fflush(stdout);
        Image image = {};
        Error why = {};
        if (image_load(sample->path, test->model.net.settings.channels, 0, &image, &why))
            fail(&why, "%s: the file changed while the list was being run", text_show(sample->path).text);
        image_free(&image);
        if (pass->operands)
            warn("%s", why.message);
        else
            warn("%s:%d: %s", INPUT, sample->line, why.message);
    }
    if (!pass->operands) puts(PROMPT);
}

// The images of a batch share the time since the batch before it arrived.
static double seconds_of(ListPass *pass, int sample)
{
    if (sample < pass->batch_end) return pass->seconds_each;
    const Model *model = &pass->test->model;
    int batch = detector_batch(model->detector), end = min_int((sample / batch + 1) * batch, model->valid.count);
    double now = seconds_now();
    pass->seconds_each = (now - pass->batch_arrival) / (end - pass->batch_end);
    pass->batch_arrival = now;
    pass->batch_end = end;
    return pass->seconds_each;
}

static bool report_sample(void *context, int sample, const Detections *found, Error *err)
{
    ListPass *pass = (ListPass *)context;
    const Sample *image = &pass->test->model.valid.samples[sample];
    double seconds = seconds_of(pass, sample);
    prompt_up_to(pass, image->position);
    pass->test->images++;
    pass->last_path = image->path;
    arena_free(&pass->arena);
    return report_objects(pass->test, image, seconds, found, &pass->arena, &pass->last_objects, err) &&
           (!pass->operands ||
            gallery_add(&pass->gallery, image, &pass->last_objects, pass->test->model.device->pool, err));
}

static bool scan_list(ListPass *pass, Error *err)
{
    Test *test = pass->test;
    Model *model = &test->model;
    if (model->valid.count == 0) return true;
    model->quiet_store = true;
    if (!model_start_pass(model, test->arguments, err)) return false;
    pass->batch_arrival = seconds_now();
    return detector_scan(model->detector, model->store, model->valid.count, thresholds(test), report_sample, pass, err);
}

static bool test_list(Test *test, TextReader *reader, Error *err)
{
    ListPass pass = {};
    pass.test = test;
    Image image = {};
    bool ok = read_list(&pass, reader, err) && read_headers(&pass, err) && scan_list(&pass, err) &&
              (!pass.last_path || save_picture(test, pass.last_path, &image, &pass.last_objects, err));
    if (ok) prompt_up_to(&pass, pass.count);
    image_free(&image);
    arena_free(&pass.arena);
    return ok;
}

static bool test_operands(Test *test, Error *err)
{
    ListPass pass = {};
    pass.test = test;
    pass.operands = true;
    for (int i = 0; i < test->arguments->repeated_count; i++) read_operand(&pass, test->arguments->repeated[i], err);
    bool ok = !failed(err) && gallery_open(&pass.gallery, pass.listed, pass.count, err) && read_headers(&pass, err) &&
              scan_list(&pass, err) && (!pass.last_path || gallery_flush(&pass.gallery, test->model.device->pool, err));
    if (ok) prompt_up_to(&pass, pass.count);
    if (int saved = pass.gallery.saved)
        note("The boxes are drawn in %s/: %d picture%s", GALLERY_FOLDER, saved, saved == 1 ? "" : "s");
    gallery_close(&pass.gallery);
    arena_free(&pass.arena);
    return ok;
}

// ---------------------------------------------------------------- the command

// Only a file may be read ahead: whoever writes to a pipe or a terminal may be waiting for an answer.
static bool test_input(Test *test, Error *err)
{
    TextReader *reader = ARENA_NEW(&test->model.arena, TextReader, 1, err);
    if (!reader) return false;
    text_attach(reader, stdin, INPUT);
    struct stat input;
    bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    return is_file ? test_list(test, reader, err) : test_dialogue(test, reader, err);
}

static bool test_operand(Test *test, const char *image, Error *err)
{
    return model_start_single(&test->model, test->arguments, err) && test_image(test, image, err, err) && !failed(err);
}

static bool test_all(Test *test, Error *err)
{
    const char *image = test->arguments->operands[3], *out = test->arguments->out;
    bool several = image && (test->arguments->repeated_count > 1 || folder_exists(image));
    ImageInfo info;
    if (image && !several && !image_probe(image, &info, err)) return false;
    if (out && model_reads(&test->model, test->arguments, out))
        return fail(err, "-out %s would write over the input; choose another place", text_show(out).text);
    if (image && !several && file_same(image, PICTURE))
        return fail(err, "%s: the boxes are drawn in %s, which would replace it; rename it", text_show(image).text,
                    PICTURE);
    if (out && !frames_open(&test->frames, out, err)) return false;
    bool complete = several ? test_operands(test, err) : image ? test_operand(test, image, err) : test_input(test, err);
    if (complete && test->unreadable) fail(err, "%d of %d images could not be read", test->unreadable, test->images);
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
