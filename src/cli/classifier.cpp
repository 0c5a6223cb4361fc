// `classifier valid` and `classifier predict`.
#include "base/system.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "cli/prompt.h"
#include "metrics/accuracy.h"

static int top_count(const Model *model, const Arguments *arguments)
{
    return clamp_int(arguments->top ? arguments->top : model->data.top, 1, model->net.classes);
}

bool run_classifier_valid(const Arguments *arguments, Error *err)
{
    Model model = {};
    model.classifier = true;
    Accuracy accuracy;
    bool ok = model_read(&model, arguments, err) && model_read_valid(&model, arguments, true, err) &&
              model_start_dataset(&model, arguments, err) &&
              evaluate_accuracy(model.detector, model.image_cache, &model.valid, top_count(&model, arguments),
                                &accuracy, err);
    if (ok) accuracy_print(&accuracy);
    model_close(&model);
    return ok;
}

struct Predict {
    Model model;
    int top;
};

static bool print_classes(void *context, const char *path, Image *image, Arena *arena, Error *err)
{
    const Predict *predict = (const Predict *)context;
    const Model *model = &predict->model;
    double start = seconds_now();
    Detections found;
    int *order = ARENA_NEW(arena, int, model->net.classes, err);
    if (!order || !detector_detect(model->detector, image, {}, &found, err)) return false;
    print_prediction_time(path, seconds_now() - start);
    classes_rank(&found, predict->top, order);
    for (int i = 0; i < predict->top; i++) printf("%s: %f\n", model->names[order[i]], found.scores[order[i]]);
    return true;
}

bool run_classifier_predict(const Arguments *arguments, Error *err)
{
    Predict predict = {};
    Model *model = &predict.model;
    model->classifier = true;
    ImageCount count = {};
    if (model_read(model, arguments, err) && model_start_single(model, arguments, err)) {
        predict.top = top_count(model, arguments);
        if (images_visit(arguments->operands[3], settings_pixel_format(&model->net.settings), print_classes, &predict,
                         &count, err))
            images_were_readable(count, err);
    }
    model_close(model);
    return !failed(err);
}
