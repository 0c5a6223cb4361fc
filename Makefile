# make          builds ./darknet and ./libdarknet.so: for the GPU if there is a CUDA toolkit, otherwise for the CPU
# make demo     trains a small detector on generated pictures and tries it
# make test     runs every test
# make fuzz     fuzzes each file reader for FUZZ_SECONDS, under ASan and UBSan
# make bench    measures speed and memory; BENCH="..." passes options to scripts/bench.py
# make lint     checks format and style; make format mends what a tool can
# make install  installs what was built last, under PREFIX; make uninstall removes it
# make deb      makes a Debian package of what was built last
# make wheel    makes a Python wheel for all GPUs and most Linux systems; make wheel_test also tests it
# make clean    removes what was built
#
# Plain `make` fetches nothing; the others first get the packages that they lack. docs/building.md has the details.

VERSION = 1.1.0
# The first number goes up only if programs built with an earlier darknet.h would break.
SONAME = libdarknet.so.$(firstword $(subst ., ,$(VERSION)))

# Options are given on the command line: make GPU=0. Those left empty here are found by mk/detect.mk.
GPU =
CUDNN =
CUDNN_DIR =
NCCL =
MPI =
ARCH =
NVCC =
OPENCV =
OPENCV_DIR =
OPENBLAS = 0
WERROR = 0
SANITIZE = 0
COMPACT = 0
BUILD = build
BIN = darknet
PREFIX = /usr/local
LIBDIR = $(PREFIX)/lib
# `make test UNIT="image text"` runs only the unit tests of these topics.
UNIT = *
FUZZ_SECONDS = 300
FUZZ_READERS = cfg data list label weights state checkpoint safetensors
# The version of clang, clang-format and clang-tidy. Others format differently.
export LLVM = 14

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

# Every build needs these. Each package stands before a header of its own.
REQUIRED = libstb-dev:stb/stb_image.h libjpeg-dev:jpeglib.h libwebp-dev:webp/decode.h libtiff-dev:tiffio.h \
    zlib1g-dev:zlib.h libzip-dev:zip.h libyaml-dev:yaml.h libexpat1-dev:expat.h rapidjson-dev:rapidjson/reader.h \
    libfontconfig-dev:fontconfig/fontconfig.h libfreetype-dev:ft2build.h libcurl4-openssl-dev:curl/curl.h
REQUIRED_PACKAGES = $(foreach pair,$(REQUIRED),$(firstword $(subst :, ,$(pair))))
REQUIRED_HEADERS = $(foreach pair,$(REQUIRED),$(lastword $(subst :, ,$(pair))))
IMAGE_LIBRARIES = -ljpeg -lwebp -ltiff -lz -lfreetype
DOCUMENT_LIBRARIES = -lyaml -lexpat -lzip

# What scripts/setup.sh fetches without installing it on the system. All builds share it.
TOOLS = build/tools
HEADER_FLAGS := $(addprefix -isystem ,/usr/include/freetype2 $(wildcard $(TOOLS)/usr/include))
SETUP = CXX='$(CXX) $(HEADER_FLAGS)' REQUIRED='$(REQUIRED)' OPENBLAS=$(OPENBLAS) MPI=$(MPI) scripts/setup.sh $(TOOLS)
WITH_TOOLS = PATH="$(abspath $(TOOLS))/$1/bin:$$PATH"

SWITCHES = GPU CUDNN NCCL MPI OPENBLAS OPENCV
CHECKS = WERROR SANITIZE COMPACT
SETTINGS = ARCH NVCC CUDNN_DIR OPENCV_DIR CXX CPPFLAGS CXXFLAGS NVCCFLAGS LDFLAGS LDLIBS
# $(call assignments,options): NAME=value for each, quoted for the shell.
assignments = $(foreach option,$1,'$(subst ','\'',$(option)=$($(option)))')
SETTINGS_AS_GIVEN := $(call assignments,$(SETTINGS))
GIVEN = $(foreach option,$(SWITCHES) $(CHECKS) $(SETTINGS),$(if $(findstring command,$(origin $(option))),$(option)))
# Every whole build leaves its options here.
RECORD = $(BUILD)/built
IS_BUILT = $(shell test -f $(RECORD) -a -f $(BIN) && echo yes)
PACKAGING = env $(call assignments,VERSION SONAME PREFIX LIBDIR) packaging

# A task builds through a second make, which therefore sees the packages that the task has just installed.
TASKS = demo test_setup test fuzz bench lint format last_build install uninstall deb wheel wheel_test clean
.PHONY: $(TASKS)
ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)
include mk/detect.mk mk/rules.mk
endif

demo:
	@$(SETUP) demo
	@$(MAKE) all
	@scripts/demo.sh $(abspath $(BIN)) $(BUILD)/demo

test_setup:
	@$(SETUP) test

test: test_setup
	@$(MAKE) all test_programs
	@$(call WITH_TOOLS,test) DARKNET=$(abspath $(BIN)) DARKNET_SPEED=$(abspath $(BUILD))/speed \
	    python3 scripts/dev/run_tests.py $(BUILD) $(if $(filter-out *,$(UNIT)),--unit-only)

fuzz:
	@$(SETUP) fuzz
	@$(MAKE) BUILD=$(BUILD)/fuzz CXX=clang++-$(LLVM) GPU=0 SANITIZE=1 CXXFLAGS='-O1 -fsanitize=fuzzer-no-link' \
	    $(BUILD)/fuzz/fuzzer
	@scripts/dev/fuzz.sh $(BUILD)/fuzz/fuzzer $(FUZZ_SECONDS) $(FUZZ_READERS)

# The runtimes that the CPU is compared with are large, and so are fetched only if that part is named.
WITH_PEERS = $(filter cpu,$(BENCH))
bench:
	@$(SETUP) $(if $(WITH_PEERS),peers,bench)
	@$(MAKE) all $(BUILD)/speed
	@$(call WITH_TOOLS,$(if $(WITH_PEERS),peers,test)) python3 scripts/bench.py --darknet $(BIN) --speed $(BUILD)/speed \
	    --torch-python "$$(command -v python3)" $(BENCH)

lint:
	@$(SETUP) lint
	@$(call WITH_TOOLS,lint) scripts/dev/lint.sh
	@$(MAKE) --keep-going tidy

format:
	@$(SETUP) lint
	@$(call WITH_TOOLS,lint) scripts/dev/lint.sh --fix

# This builds only if nothing has been built. Under sudo, with another PATH and without the user's options, building
# again could give another program, such as one without the GPU.
last_build:
	@$(if $(IS_BUILT),mk/check_build.sh $(RECORD) $(call assignments,$(GIVEN)),$(SETUP) build)
	@$(if $(IS_BUILT),,$(MAKE) all)

install: last_build
	@$(PACKAGING)/install.sh install $(BIN)

uninstall:
	@$(PACKAGING)/install.sh uninstall

deb: last_build
	@$(SETUP) deb
	@$(PACKAGING)/deb.sh $(BIN) $(BUILD)

wheel:
	@$(SETUP) wheel
	@$(call WITH_TOOLS,wheel) MAKEFLAGS="$$MAKEFLAGS $(if $(ARCH),,ARCH=all COMPACT=1)" packaging/wheel.sh $(BUILD)

wheel_test: wheel test_setup
	@$(call WITH_TOOLS,test) DARKNET_WHEEL="$$(realpath $(BUILD)/darknet-*.whl)" python3 -m pytest -q tests/wheel

clean:
	rm -rf $(BIN) $(dir $(BIN))libdarknet*.so* $(RECORD) $(addprefix $(BUILD)/darknet,_*.deb -*.whl -*.tar.gz) \
	    $(addprefix $(BUILD)/,obj package tidy commands unit_tests simulated_tests speed results demo fuzz)
