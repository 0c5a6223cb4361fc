// `detector test` on many images, which run in batches but are reported as if they had run one by one.
#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "cli/detector_test.h"
#include "cli/terminal.h"
#include "data/image_list.h"
#include "writers/image_writer.h"

struct ListRun {
    Test *test;
    bool operands;       // the images are those of the command line: no prompts, and an image each
    bool draws, labels;  // into the gallery, or into a data set
    Sample *listed;      // those whose header can be read are in Inference::valid too
    int count;
    double seconds_each;    // in the batch that is being reported
    const char *last_path;  // of the last image reported, with its objects in `arena`
    Objects last_objects;
    Arena arena;
    Gallery gallery;
};

static bool add_to_list(ListRun *pass, const char *path, int line, Error *err)
{
    if (pass->count == LIST_MAX_IMAGES) return fail(err, "more than the limit of %d images", LIST_MAX_IMAGES);
    Sample sample = {path, line, 0, 0, nullptr, 0, pass->count};
    return arena_append(&pass->test->run.model.arena, &pass->listed, &pass->count, sample, err);
}

static bool read_list(ListRun *pass, Error *err)
{
    Arena *arena = &pass->test->run.model.arena;
    TextReader reader;
    text_attach(&reader, stdin, INPUT);
    bool ok = true;
    for (char *line; ok && (line = text_next(&reader, err));) {
        const char *written = arena_strdup(arena, path_of_line(line), err);
        const char *path = written ? locate_image(written, arena, err) : nullptr;
        ok = path && add_to_list(pass, path, reader.line, err);
        if (ok) test_spare_drawing(pass->test, path);
    }
    text_close(&reader);
    return ok && !reader.broken;
}

// The images of an earlier run may lie below a folder, and are passed over.
static bool read_operand(ListRun *pass, const char *operand, Error *err)
{
    Sample image = {operand, 0, 0, 0, nullptr, 0, 0};
    Dataset images = {operand, &image, 1, 1};
    if (folder_exists(operand) && !list_read(operand, &pass->test->run.model.arena, &images, err)) return false;
    int before = pass->count;
    for (const Sample *s = images.samples; s != images.samples + images.count; s++)
        if (!gallery_holds(&pass->gallery, s->path) && !add_to_list(pass, s->path, 0, err)) return false;
    if (pass->count > before) return true;
    if (images.count == 0) return fail(err, "%s: no image in this folder or below it", text_show(operand).text);
    return fail(err, "%s: the drawn images go into %s/ and could replace this; name another folder with -out_dir",
                text_show(operand).text, text_show(pass->gallery.folder).text);
}

static bool read_headers(ListRun *pass, Error *err)
{
    Inference *run = &pass->test->run;
    Sample *readable = ARENA_NEW(&run->model.arena, Sample, pass->count, err);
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
    run->valid = {pass->operands ? "the command line" : INPUT, readable, (int)(end - readable), pass->count};
    return true;
}

// The images before `position` that have not been reported were unreadable. Reading one again tells why.
static void prompt_up_to(ListRun *pass, int position)
{
    Test *test = pass->test;
    bar_make_way();
    for (; test->count.images < position; test->count.images++, test->count.unreadable++) {
        const Sample *sample = &pass->listed[test->count.images];
        if (!pass->operands) puts(PROMPT);
        fflush(stdout);
        Image image = {};
        Error why = {};
        if (image_load(sample->path, settings_pixel_format(&test->run.model.net.settings), 0, &image, &why))
            fail(&why, "%s: the file changed while the list was being run", text_show(sample->path).text);
        image_free(&image);
        if (pass->operands)
            warn("%s", why.message);
        else
            warn("%s:%d: %s", INPUT, sample->line, why.message);
    }
    if (!pass->operands) puts(PROMPT);
}

static bool report_sample(void *context, int sample, const Detections *found, Error *err)
{
    ListRun *pass = (ListRun *)context;
    const Sample *image = &pass->test->run.valid.samples[sample];
    prompt_up_to(pass, image->position);
    pass->test->count.images++;
    pass->last_path = image->path;
    arena_free(&pass->arena);
    return test_report(pass->test, image, pass->seconds_each, found, &pass->arena, &pass->last_objects, err) &&
           (!pass->draws || gallery_add(&pass->gallery, image, &pass->last_objects, pass->test->run.device->pool, err));
}

static bool scan_list(ListRun *pass, Error *err)
{
    Test *test = pass->test;
    Inference *run = &test->run;
    if (run->valid.count == 0) return true;
    run->options.quiet_cache = true;
    if (!inference_start_dataset(run, err)) return false;
    return detector_scan(run->detector, run->image_cache, run->valid.count, thresholds_from_flags(run, test->arguments),
                         report_sample, pass, err, &pass->seconds_each);
}

static bool read_operands(ListRun *pass, Error *err)
{
    const Arguments *arguments = pass->test->arguments;
    for (int i = 0; i < arguments->repeated_count; i++) read_operand(pass, arguments->repeated[i], err);
    if (failed(err)) return false;
    if (!pass->labels) return !pass->draws || gallery_open(&pass->gallery, pass->listed, pass->count, err);
    const Model *model = &pass->test->run.model;
    DatasetOptions options = {arguments->out_dir, arguments->label_format == DATASET_COCO ? DATASET_COCO : DATASET_YOLO,
                              model->names, model->net.classes};
    return dataset_writer_open(&pass->test->dataset, &options, pass->listed, pass->count, err);
}

// After the last image, if any could be read.
static bool finish_outputs(ListRun *pass, Image *image, Error *err)
{
    Test *test = pass->test;
    if (!pass->operands) return test_save_drawing(test, pass->last_path, image, &pass->last_objects, err);
    if (!pass->labels) return gallery_flush(&pass->gallery, test->run.device->pool, err);
    DatasetWriter *dataset = &test->dataset;
    if (!dataset_writer_commit(dataset, err)) return false;
    note("Wrote a data set to %s: %d image%s, %lld box%s", text_show(dataset->options.folder).text, dataset->count,
         dataset->count == 1 ? "" : "s", dataset->boxes, dataset->boxes == 1 ? "" : "es");
    return true;
}

bool test_batches(Test *test, Error *err)
{
    ListRun pass = {};
    pass.test = test;
    pass.operands = test->arguments->repeated_count > 0;
    const char *out_dir = test->arguments->out_dir;
    pass.labels = out_dir && test->arguments->save_labels;
    pass.draws = pass.operands && !pass.labels && !test->arguments->no_drawings;
    pass.gallery.folder = out_dir && pass.draws ? out_dir : GALLERY_FOLDER;
    pass.gallery.pixel_range = test->run.model.net.settings.pixel_range;
    Image image = {};
    bool ok =
        (pass.operands ? read_operands : read_list)(&pass, err) && read_headers(&pass, err) && scan_list(&pass, err);
    if (ok && pass.last_path) ok = finish_outputs(&pass, &image, err);
    if (ok) prompt_up_to(&pass, pass.count);
    if (int saved = pass.gallery.saved)
        note("The boxes are drawn in %s%s: %d image%s", text_show(pass.gallery.folder).text,
             *path_name(pass.gallery.folder) ? "/" : "", saved, saved == 1 ? "" : "s");
    gallery_close(&pass.gallery);
    image_free(&image);
    arena_free(&pass.arena);
    return ok;
}
