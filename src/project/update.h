// Brings a project up to date with its data set.
#pragma once

#include "project/init.h"
#include "project/project.h"
#include "train/backup_folder.h"

// Writes the lists and the converted labels anew. A drawn split keeps each known image on its side. If images or
// classes have changed, it says so and prepares a new run: the best weights become start.weights, and the checkpoints
// are set aside. `backup` is open, so that no run is under way. Of the options, the model and its size are not used.
bool project_update(const Project *project, const Backup *backup, const InitOptions *options, Error *err);
