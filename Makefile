# make          builds ./darknet and ./libdarknet.so: for the GPU if there is a CUDA toolkit, otherwise for the CPU
# make demo     trains a small detector on generated pictures and tries it
# make test     runs every test
# make fuzz     fuzzes each file reader for FUZZ_SECONDS, under ASan and UBSan
# make bench    measures speed and memory; BENCH="..." passes options to scripts/bench.py
# make lint     checks format and style; make format mends what a tool can
# make clean    removes what was built
#
# All but plain `make` first install the packages that they lack. docs/building.md has the details.

# Options are given on the command line: make GPU=0. Those left empty here are found by mk/detect.mk.
GPU =
CUDNN =
CUDNN_DIR =
NCCL =
MPI =
ARCH =
NVCC =
JPEG =
WEBP =
YAML =
XML =
JSON =
STB_DIR =
OPENCV =
OPENCV_DIR =
OPENBLAS = 0
WERROR = 0
SANITIZE = 0
BUILD = build
BIN = darknet
# `make test UNIT="image text"` runs only the unit tests of these topics.
UNIT = *
FUZZ_SECONDS = 300
FUZZ_READERS = cfg data list label weights state
# The version of clang, clang-format and clang-tidy. Others format differently.
export LLVM = 14

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

# What scripts/setup.sh fetches without installing it on the system. All builds share it.
TOOLS = build/tools
HEADER_FLAGS := $(addprefix -isystem ,$(STB_DIR) $(wildcard $(TOOLS)/usr/include))
SETUP = CXX='$(CXX) $(HEADER_FLAGS)' JPEG=$(JPEG) WEBP=$(WEBP) OPENBLAS=$(OPENBLAS) YAML=$(YAML) XML=$(XML) \
    JSON=$(JSON) MPI=$(MPI) scripts/setup.sh $(TOOLS)
WITH_TOOLS = PATH="$(abspath $(TOOLS))/$1/bin:$$PATH"

# A task builds through a second make, which therefore sees the packages that the task has just installed.
TASKS = demo test fuzz bench lint format clean
.PHONY: $(TASKS)
ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)
include mk/detect.mk mk/rules.mk
endif

demo:
	@$(SETUP) build
	@$(MAKE) all
	@scripts/demo.sh $(abspath $(BIN)) $(BUILD)/demo

test:
	@$(SETUP) test
	@$(MAKE) all $(BUILD)/unit_tests $(BUILD)/speed
	@$(call WITH_TOOLS,test) DARKNET=$(abspath $(BIN)) DARKNET_SPEED=$(abspath $(BUILD))/speed \
	    python3 scripts/run_tests.py $(BUILD) $(if $(filter-out *,$(UNIT)),--unit-only)

fuzz:
	@$(SETUP) fuzz
	@$(MAKE) BUILD=$(BUILD)/fuzz CXX=clang++-$(LLVM) GPU=0 SANITIZE=1 CXXFLAGS='-O1 -fsanitize=fuzzer-no-link' \
	    $(BUILD)/fuzz/fuzzer
	@scripts/fuzz.sh $(BUILD)/fuzz/fuzzer $(FUZZ_SECONDS) $(FUZZ_READERS)

bench:
	@$(SETUP) bench
	@$(MAKE) all $(BUILD)/speed
	@$(call WITH_TOOLS,test) python3 scripts/bench.py --darknet $(BIN) --speed $(BUILD)/speed \
	    --torch-python "$$(command -v python3)" $(BENCH)

lint:
	@$(SETUP) lint
	@$(call WITH_TOOLS,lint) scripts/lint.sh
	@$(MAKE) --keep-going tidy

format:
	@$(SETUP) lint
	@$(call WITH_TOOLS,lint) scripts/lint.sh --fix

clean:
	rm -rf $(BIN) $(dir $(BIN))libdarknet*.so $(addprefix $(BUILD)/,obj tidy commands unit_tests speed results demo fuzz)
