#include "base/file.h"
#include "cli/commands.h"
#include "cli/shipped.h"

constexpr char COCO_DATA[] = "cfg/coco.data";

static bool find_coco_data(Arguments *test, Arena *arena, Error *err)
{
    test->operands[0] = COCO_DATA;
    if (file_exists(COCO_DATA)) return true;
    if (!(test->program_folder = shipped_folder(COCO_DATA, arena, err))) return false;
    test->operands[0] = arena_printf(arena, err, "%s%s", test->program_folder, COCO_DATA);
    if (failed(err)) return false;
    return file_exists(test->operands[0]) ||
           fail(err, "%s is not in the working folder, nor is there %s; use `darknet detector test` with a .data file",
                COCO_DATA, test->operands[0]);
}

bool run_detect(const Arguments *arguments, Error *err)
{
    Arena arena = {};
    Arguments test = *arguments;
    for (int i = 1; i < MAX_OPERANDS; i++) test.operands[i] = arguments->operands[i - 1];
    bool ok = find_coco_data(&test, &arena, err) && run_detector_test(&test, err);
    arena_free(&arena);
    return ok;
}
