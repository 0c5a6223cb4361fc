// `darknet doctor`: the facts go to standard output, and each fault, with its fix, into the Error.
#include <stdio.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "cli/shipped.h"
#include "gpu/diagnosis.h"
#include "net/self_test.h"
#include "train/check.h"
#include "train/schedule.h"
#include "train/step_check.h"
#include "train/validation.h"

static void begin_row(const char *label)
{
    printf("%-12s", label);
}

static void print_build_and_driver(const Facts *f)
{
    const SystemFacts *s = &f->system;
    begin_row("Build");
    if (f->runtime)
        printf("CUDA runtime %s, with code for %s\n", cuda_version_text(f->runtime).text, f->architectures);
    else
        puts("without CUDA");

    begin_row("Driver");
    printf("library %s", *f->driver_library ? f->driver_library : f->driver ? "of unknown version" : "not found");
    if (f->driver) printf(", for CUDA up to %s", cuda_version_text(f->driver).text);
    printf("; kernel module %s\n", *s->module ? s->module : s->wsl ? "not needed in WSL2" : "not seen");

    if (f->card_count) return;
    begin_row("Cards");
    printf("%d of NVIDIA's on the PCI bus%s\n", s->pci_cards, f->runtime ? "; CUDA sees none" : "");
}

static void print_card(const Facts *f, int index)
{
    const CardFacts *card = &f->cards[index];
    printf("GPU %-8d%s, compute capability %s, ", index, card->name, capability_text(card->capability).text);
    if (card->free_known) printf("%zu MiB free of ", card->free / MIB);
    printf("%zu MiB, at PCI %s%s\n", card->total / MIB, card->pci_address,
           f->card_count > 1 && index == f->chosen ? " (chosen)" : "");
    for (int i = 0; i < card->holder_count; i++) {
        begin_row("");
        puts(holder_text(&card->holders[i]).text);
    }
}

static LibraryFacts examine_library(LibraryFacts (*find)(Error *), Error *err)
{
    LibraryFacts library = find(err);
    begin_row(library.name);
    if (library.built) printf("built with %s, ", library_version_text(library.built).text);
    if (library.loaded)
        printf("loaded %s", library_version_text(library.loaded).text);
    else
        fputs(library.built ? "cannot be loaded" : "not in this build", stdout);
    if (library.cuda) printf(" for CUDA %s", cuda_version_text(library.cuda).text);
    putchar('\n');
    return library;
}

// Each test has the card to itself, since that is how a library is chosen.
static bool examine_test(const Facts *facts, DeviceChoice choice, SelfTest test, const char *name, Error *err)
{
    Error fault = {};
    bool through_cudnn = false;
    fflush(stdout);
    Device *device = cuda_open(facts, &choice, &fault);
    bool ok = device && self_test(device, test, name, &through_cudnn, &fault);
    if (device) device->close(device);
    begin_row("Self-test");
    printf("%s %s\n", name,
           !ok                                ? "FAILED"
           : choice.no_cudnn || through_cudnn ? "agrees with the CPU"
                                              : "cannot run it on this card; cuBLAS takes over");
    return ok || fail_with(err, &fault);
}

// In the precision that training would take, and through the libraries and kernels that it would use.
static void examine_training(const Facts *facts, const DeviceChoice *choice, Precision precision, Error *err)
{
    constexpr char MODEL[] = "cfg/yolov4-tiny.cfg";
    Arena arena = {};
    Error fault = {};
    Type type;
    fflush(stdout);
    const char *home = shipped_folder(MODEL, &arena, &fault);
    const char *cfg = home ? arena_printf(&arena, &fault, "%s%s", home, MODEL) : nullptr;
    if (cfg && !file_exists(cfg)) {
        warn("%s is missing, so training was not tested; `make install` puts it beside the program", cfg);
        return arena_free(&arena);
    }
    Device *device = cfg ? cuda_open(facts, choice, &fault) : nullptr;
    bool ok = device && step_check(cfg, device, precision, &type, &fault);
    if (device) device->close(device);
    begin_row("Self-test");
    if (ok)
        printf("a training step of yolov4-tiny in %s agrees with the CPU\n", type_name(type));
    else
        puts("a training step of yolov4-tiny FAILED");
    fail_with(err, &fault);
    arena_free(&arena);
}

static void examine_card(const Facts *facts, DeviceChoice choice, Precision precision, bool cudnn, Error *err)
{
    choice.no_cudnn = true;
    choice.threads = 1;
    if (!examine_test(facts, choice, SELF_TEST_KERNEL, "a kernel", err) ||
        !examine_test(facts, choice, SELF_TEST_CONVOLUTION, "cuBLAS", err))
        return;
    choice.no_cudnn = !cudnn;
    if (!cudnn || examine_test(facts, choice, SELF_TEST_CONVOLUTION, "cuDNN", err))
        examine_training(facts, &choice, precision, err);
}

static void print_autobatch(const Network *net, const Autobatch *autobatch, size_t reserve, size_t room)
{
    const MicroBatchSpec *spec = &autobatch->spec;
    size_t total = executor_bytes(&autobatch->sizes), arena = autobatch->sizes.arena;
    auto row = [](size_t bytes, const char *what) {
        begin_row("");
        printf("%7d MiB  %s\n", (int)ceil_div((int64_t)bytes, MIB), what);
    };
    begin_row("");
    printf("%d of the batch's %d images at once, in mini-batches of %d, in %s\n", spec->images,
           settings_batch(&net->settings), spec->mini_batch, type_name(spec->type));
    row(total - arena, "parameters, gradients and momentum");
    row(arena, "activations");
    if (reserve) row(reserve, "the detector of -map");
    row(total + reserve, "in all");
    row(room - room % MIB, spec->mini_batch < net->settings.mini_batch ? "of room: it fits, with smaller mini-batches"
                                                                       : "of room: it fits");
}

static void examine_memory(const Network *net, Device *device, const Arguments *arguments, Error *err)
{
    Size largest = schedule_largest_size(&net->settings);
    begin_row("Memory");
    printf("%s at %d x %d%s, on the %s\n", net->cfg, largest.w, largest.h,
           net->settings.augmentation.random > 0 ? ", the largest size of `random`" : "", device->name);
    fflush(stdout);
    Autobatch autobatch;
    if (check_memory(net, device, (Precision)arguments->precision, arguments->map, &autobatch, err))
        print_autobatch(net, &autobatch, arguments->map ? validation_reserve(net) : 0, device_memory_budget(device));
}

// Without a usable GPU, the plan is the CPU's.
static void examine_cfg(const Facts *usable, const DeviceChoice *choice, const Arguments *arguments, Error *err)
{
    Network net = {};
    Error faults = {};
    if (network_read(&net, arguments->operands[0], true, &faults) && network_need_task(&net, net.classifies, &faults)) {
        Device *device = usable ? cuda_open(usable, choice, &faults) : cpu_open(choice->threads, &faults);
        if (device) examine_memory(&net, device, arguments, &faults);
        if (device) device->close(device);
    }
    network_free(&net);
    fail_with(err, &faults);
}

bool run_doctor(const Arguments *arguments, Error *err)
{
    DeviceChoice choice = choice_from_flags(arguments);
    Facts facts;
    facts_gather(&facts, max_int(choice.gpu, 0));
    print_build_and_driver(&facts);
    for (int i = 0; i < facts.card_count; i++) print_card(&facts, i);

    Finding finding = diagnose(&facts);
    bool usable = finding.verdict == VERDICT_USABLE;
    if (!usable) fail(err, "%s\n  fix: %s", finding.cause, finding.fix);
    Error no_cudnn = {};
    bool cublas = examine_library(cublas_facts, err).loaded, cudnn = examine_library(cudnn_facts, &no_cudnn).loaded;
    fflush(stdout);
    if (failed(&no_cudnn)) warn("%s\n  %s", no_cudnn.message, WITHOUT_CUDNN);
    if (usable && *finding.cause) warn("%s\n  fix: %s", finding.cause, finding.fix);

    // The plan comes first, because the libraries keep memory that a training run would still find free.
    if (arguments->operands[0]) examine_cfg(usable ? &facts : nullptr, &choice, arguments, err);
    if (usable && cublas) examine_card(&facts, choice, (Precision)arguments->precision, cudnn, err);
    puts(failed(err) ? "\nTraining on a GPU will not work." : "\nTraining on the GPU will work.");
    return !failed(err);
}
