// One operand for a model: a project folder or a .pt, where Darknet's commands have DATA CFG WEIGHTS.
#pragma once

#include "cli/arguments.h"

// Runs the command, with the model's files in the operands that `model_operand` stands in.
bool run_command(Arguments *arguments, Arena *arena, Error *err);
