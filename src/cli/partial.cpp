#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "formats/weights.h"
#include "model/model.h"

// Of a file that has been loaded. A header takes 16 or 20 bytes.
static bool is_bare_header(const char *weights)
{
    struct stat status;
    return stat(weights, &status) == 0 && status.st_size <= 20;
}

static bool cut(Model *model, const Arguments *arguments, Error *err)
{
    Network *net = &model->net;
    const char *weights = arguments->operands[1], *out = arguments->operands[2], *count = arguments->operands[3];
    int layers, sections = network_sections_in(net, net->layer_count);
    if (!text_int(count, &layers) || layers > sections)
        return fail(err, "cannot keep %s layers; %s has %d, so use a number from 1 to %d", text_show(count).text,
                    net->cfg, sections, sections);
    if (file_same(out, weights) || file_same(out, model->file))
        return fail(err, "%s would write over the input; choose another name", text_show(out).text);
    if (!model_load_weights(model, weights, WEIGHTS_WHOLE_LAYERS, err)) return false;
    int loaded = network_sections_in(net, net->layers_loaded);
    if (is_bare_header(weights)) {
        warn("%s holds no layer; writing random starting weights", weights);
        if (!network_init_params(net, 0, err)) return false;
    } else if (loaded == 0) {
        return fail(err, "%s does not hold even the first layer of %s", weights, net->cfg);
    } else if (loaded < layers) {
        return fail(err,
                    "%s holds only %d of the %d layers asked for: it is cut short, or has other classes or layers than "
                    "%s; get the whole file, or ask for %d",
                    weights, loaded, layers, net->cfg, loaded);
    }
    if (!weights_save(net, net->params, 0, network_layers_before(net, layers), out, err)) return false;
    note("Wrote layers 0 to %d to %s", layers - 1, out);
    return true;
}

bool run_partial(const Arguments *arguments, Error *err)
{
    Model model = {};
    bool ok = model_read_cfg(&model, arguments->operands[0], false, err) && cut(&model, arguments, err);
    model_free(&model);
    return ok;
}
