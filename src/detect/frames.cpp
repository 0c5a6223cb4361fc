#include "detect/frames.h"

static void write_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fprintf(stream, "\\%c", *text);
        else if ((unsigned char)*text < ' ')
            fprintf(stream, "\\u%04x", *text);
        else
            fputc(*text, stream);
    }
    fputc('"', stream);
}

// A diverged network can predict an infinite size, for which JSON has no number.
static void write_number(FILE *stream, const char *before, float value)
{
    if (isfinite(value))
        fprintf(stream, "%s%f", before, value);
    else
        fprintf(stream, "%snull", before);
}

static void write_object(FILE *stream, const Object *object)
{
    fprintf(stream, "  {\"class_id\":%d, \"name\":", object->class_id);
    write_string(stream, object->name);
    write_number(stream, ", \"relative_coordinates\":{\"center_x\":", object->box.x);
    write_number(stream, ", \"center_y\":", object->box.y);
    write_number(stream, ", \"width\":", object->box.w);
    write_number(stream, ", \"height\":", object->box.h);
    write_number(stream, "}, \"confidence\":", object->score);
    fputc('}', stream);
}

bool frames_open(FrameFile *frames, const char *path, Error *err)
{
    frames->count = 0;
    if (!atomic_open(&frames->file, path, err)) return false;
    fputc('[', frames->file.stream);
    return true;
}

void frames_add(FrameFile *frames, int frame_id, const char *filename, const Objects *objects)
{
    FILE *stream = frames->file.stream;
    fprintf(stream, "%s\n{\n \"frame_id\":%d, \n \"filename\":", frames->count++ ? ", " : "", frame_id);
    write_string(stream, filename);
    fputs(", \n \"objects\": [ \n", stream);
    for (int i = 0; i < objects->count; i++) {
        if (i) fputs(", \n", stream);
        write_object(stream, &objects->items[i]);
    }
    fputs("\n ] \n}", stream);
}

bool frames_commit(FrameFile *frames, Error *err)
{
    fputs("\n]\n", frames->file.stream);
    return atomic_commit(&frames->file, err);
}

void frames_abandon(FrameFile *frames)
{
    atomic_abandon(&frames->file);
}
