/* Prints the objects in a binary PPM image, such as `convert photo.jpg photo.ppm` writes.
 *
 *     cc examples/detect.c -Isrc/api -L. -ldarknet -Wl,-rpath,"$PWD" -o detect
 *     ./detect net.cfg net.weights photo.ppm
 */
#include <darknet.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned char *read_ppm(const char *path, int *width, int *height)
{
    unsigned char *pixels = NULL;
    FILE *file = fopen(path, "rb");
    if (!file) return NULL;
    if (fscanf(file, "P6 %5d %5d 255%*c", width, height) == 2 && *width > 0 && *height > 0)
        pixels = malloc((size_t)3 * *width * *height);
    if (pixels && fread(pixels, (size_t)3 * *width, *height, file) != (size_t)*height) {
        free(pixels);
        pixels = NULL;
    }
    fclose(file);
    return pixels;
}

int main(int argc, char **argv)
{
    struct darknet_image input = {.format = DARKNET_RGB};
    unsigned char *pixels = argc == 4 ? read_ppm(argv[3], &input.width, &input.height) : NULL;
    if (!pixels) {
        fprintf(stderr, "usage: %s CFG WEIGHTS IMAGE.ppm\n", argv[0]);
        return 2;
    }
    input.pixels = pixels;

    const struct darknet_object *objects = NULL;
    struct darknet_detector *detector = darknet_open(argv[1], argv[2], NULL);
    int count = detector ? darknet_detect(detector, &input, 1, 0.25f, 0.45f, &objects) : -1;
    if (count < 0) fprintf(stderr, "%s\n", darknet_last_error());
    for (int i = 0; i < count; i++) {
        struct darknet_object o = objects[i];
        printf("class %d, score %.4f, box %.2f %.2f %.2f %.2f\n", o.class_id, o.score, o.left, o.top, o.width,
               o.height);
    }
    darknet_close(detector);
    free(pixels);
    return count < 0;
}
