// The parts of a web page that needs no other file: text, plots and photos.
#pragma once

#include "image/image.h"
#include "report/plot.h"

// Any bytes as plain text, in an element or in a quoted attribute. What is not a printable character becomes U+FFFD.
void html_text(FILE *out, const char *text);

// An SVG drawing of about w x h pixels.
void html_plot(FILE *out, const Plot *plot, int w, int h, const char *x_title, const char *y_title);

// The same with several curves, on the axes of the first.
void html_plots(FILE *out, const Plot *plots, int count, int w, int h, const char *x_title, const char *y_title);

// A data URL with the image as a JPEG.
bool html_image_url(FILE *out, const Image *image, Error *err);
