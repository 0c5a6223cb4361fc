#include "project/error_sources.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

// A line number goes with the path.
static void replace_path(char *message, const char *path, const char *what, const char *source)
{
    ShownText shown = text_show(path);
    if (!strstr(message, shown.text)) return;
    char text[sizeof(Error::message)] = "";
    const char *rest = message;
    for (const char *at; (at = strstr(rest, shown.text));) {
        TEXT_APPEND(text, "%.*s%s%s", (int)(at - rest), rest, what, text_show(source).text);
        rest = at + strlen(shown.text);
        if (*rest == ':' && isdigit((unsigned char)rest[1])) rest += 1 + strspn(rest + 1, "0123456789");
    }
    TEXT_APPEND(text, "%s", rest);
    strcpy(message, text);
}

// A converted image has a link, and a label file beside that.
static void cite_item(char *message, const Item *item)
{
    char image[PATH_MAX] = "", labels[PATH_MAX];
    if (readlink(item->image, image, sizeof image - 1) > 0) replace_path(message, item->image, "", image);
    snprintf(labels, sizeof labels, "%.*s.txt", (int)(path_extension(item->image) - item->image), item->image);
    replace_path(message, labels, "", item->source ? item->source : item->labels ? item->labels : image);
}

void cite_sources(char *message, const void *context)
{
    auto [c, dataset, cfg, weights, out] = *(const InitSources *)context;
    const struct {
        const char *name, *what, *source;
    } files[] = {
        {"train.txt", "the training images of ", dataset},
        {"valid.txt", "the validation images of ", dataset},
        {"difficult.txt", "the difficult boxes of ", dataset},
        {"model.names", "the class names of ", dataset},
        {"model.data", "", dataset},
        {"model.cfg", "the cfg made from ", cfg},
        {"start.weights", "the weights made from ", weights},
    };
    for (const auto &file : files) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", out, file.name);
        if (file.source) replace_path(message, path, file.what, file.source);
    }
    ShownText folder = text_show(out);
    for (int i = 0; i < c->count && strstr(message, folder.text); i++)
        if (c->items[i].source || c->key_point_columns > 0) cite_item(message, &c->items[i]);
}
