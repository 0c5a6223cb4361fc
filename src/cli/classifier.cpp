// `classifier valid` and `classifier predict`.
#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "cli/prompt.h"
#include "detect/accuracy.h"

static int top_count(const Model *model, const Arguments *arguments)
{
    return clamp_int(arguments->top ? arguments->top : model->data.top, 1, model->net.classes);
}

bool run_classifier_valid(const Arguments *arguments, Error *err)
{
    Model model = {};
    model.classifier = true;
    Accuracy accuracy;
    bool ok =
        model_read(&model, arguments, err) && model_read_valid(&model, arguments, true, err) &&
        model_start_pass(&model, arguments, err) &&
        evaluate_accuracy(model.detector, model.store, &model.valid, top_count(&model, arguments), &accuracy, err);
    if (ok) accuracy_print(&accuracy);
    model_close(&model);
    return ok;
}

static bool print_classes(Model *model, int top, const char *path, const Image *image, Arena *arena, Error *err)
{
    double start = seconds_now();
    Detections found;
    int *order = ARENA_NEW(arena, int, model->net.classes, err);
    if (!order || !detector_detect(model->detector, image, {}, &found, err)) return false;
    printf("%s: Predicted in %f milli-seconds.\n", path, 1000 * (seconds_now() - start));
    classes_rank(&found, top, order);
    for (int i = 0; i < top; i++) printf("%s: %f\n", model->names[order[i]], found.scores[order[i]]);
    return true;
}

// An unreadable image is a fault in `unreadable`, and the call succeeds.
static bool predict_image(Model *model, int top, const char *written, Error *unreadable, Error *err)
{
    Arena arena = {};
    Image image = {};
    const char *path = locate_image(written, &arena, unreadable);
    bool ok = !path || !image_load(path, model->net.settings.channels, 0, &image, unreadable) ||
              print_classes(model, top, path, &image, &arena, err);
    image_free(&image);
    arena_free(&arena);
    return ok;
}

static bool predict_input(Model *model, int top, Error *err)
{
    TextReader *reader = ARENA_NEW(&model->arena, TextReader, 1, err);
    if (!reader) return false;
    text_attach(reader, stdin, INPUT);
    int images = 0, failures = 0;
    for (const char *path; (path = prompt(reader, err)); images++) {
        Error unreadable = {};
        if (!predict_image(model, top, path, &unreadable, err)) return false;
        if (failed(&unreadable)) warn("%s:%d: %s", INPUT, reader->line, unreadable.message);
        failures += failed(&unreadable);
    }
    return !reader->broken && (failures == 0 || fail(err, "%d of %d images could not be read", failures, images));
}

bool run_classifier_predict(const Arguments *arguments, Error *err)
{
    Model model = {};
    model.classifier = true;
    const char *image = arguments->operands[3];
    if (model_read(&model, arguments, err) && model_start_single(&model, arguments, err)) {
        int top = top_count(&model, arguments);
        image ? predict_image(&model, top, image, err, err) : predict_input(&model, top, err);
    }
    model_close(&model);
    return !failed(err);
}
