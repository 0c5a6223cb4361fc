// chart.png: plots, one above the other.
#pragma once

#include "report/plot.h"

bool chart_save(const char *path, const Plot *plots, int count, Error *err);
