#include "cli/commands.h"

bool run_detect(const Arguments *arguments, Error *err)
{
    Arguments test = *arguments;
    test.operands[0] = nullptr;  // no .data file
    for (int i = 1; i < MAX_OPERANDS; i++) test.operands[i] = arguments->operands[i - 1];
    return run_detector_test(&test, err);
}
