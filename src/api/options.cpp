#include "api/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/model.h"

static_assert((int)DARKNET_FP32 == PRECISION_FP32 && (int)DARKNET_FP16 == PRECISION_FP16 &&
                  (int)DARKNET_BF16 == PRECISION_BF16,
              "precisions are passed on as they are");

static_assert(sizeof(darknet_options) == 64 && sizeof(darknet_image) == 64 && sizeof(darknet_object) == 64 &&
                  sizeof(darknet_init_options) == 128 && sizeof(darknet_validate_options) == 128 &&
                  sizeof(darknet_score) == 96 && sizeof(darknet_metrics) == 256 &&
                  sizeof(darknet_train_options) == 256 && sizeof(darknet_step) == 128 &&
                  sizeof(darknet_train_result) == 8320 && sizeof(darknet_export_options) == 128,
              "compiled programs rely on these sizes");

bool check_path(const char *name, const char *path, Error *err)
{
    return (path && *path) || fail(err, "the path of the %s is null or empty", name);
}

bool check_model(const char *cfg, const char *weights, Error *err)
{
    return check_path("cfg", cfg, err) && ((!weights && model_is_pt(cfg)) || check_path("weights", weights, err));
}

bool check_range(const char *field, double value, double low, double high, Error *err)
{
    return (value >= low && value <= high) ||
           fail(err, "options.%s is %.10g; use %.10g to %.10g", field, value, low, high);
}

bool precision_from_environment(Precision *precision, Error *err)
{
    static const char *const WORDS[] = {"", "fp32", "fp16", "bf16"};
    const char *word = getenv("DARKNET_PRECISION");
    if (!word || *precision != PRECISION_DEFAULT) return true;
    for (int i = 0; i < COUNT_OF(WORDS); i++) {
        *precision = (Precision)i;
        if (strcmp(word, WORDS[i]) == 0) return true;
    }
    return fail(err, "DARKNET_PRECISION=%s: use fp32, fp16 or bf16, or leave it unset", text_show(word).text);
}
