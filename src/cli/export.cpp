#include "cli/commands.h"
#include "model/model.h"

bool run_export(const Arguments *arguments, Error *err)
{
    ModelRequest request = {nullptr, arguments->operands[0], arguments->operands[1], arguments->names, false, false};
    return model_export(&request, arguments->operands[2], err);
}
