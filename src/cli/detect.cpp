#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"

constexpr char COCO_DATA[] = "cfg/coco.data";

static const char *find_coco_data(Arena *arena, Error *err)
{
    if (file_exists(COCO_DATA)) return COCO_DATA;
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) *program = 0;
    const char *beside = arena_printf(arena, err, "%.*s%s", (int)(path_name(program) - program), program, COCO_DATA);
    if (!beside || file_exists(beside)) return beside;
    fail(err, "%s is not in the working folder, nor is there %s; use `darknet detector test` with your own .data file",
         COCO_DATA, beside);
    return nullptr;
}

bool run_detect(const Arguments *arguments, Error *err)
{
    Arena arena = {};
    Arguments test = *arguments;
    test.operands[0] = find_coco_data(&arena, err);
    for (int i = 1; i < MAX_OPERANDS; i++) test.operands[i] = arguments->operands[i - 1];
    bool ok = test.operands[0] && run_detector_test(&test, err);
    arena_free(&arena);
    return ok;
}
