#pragma once

#include "api/darknet.h"
#include "metrics/map.h"

// Without COCO's figures. The scores of the classes and their names are copied into `arena`.
bool metrics_from_map(const MapResult *result, const char *const *names, int images, Arena *arena,
                      darknet_metrics *metrics, Error *err);
