# Kennel's one Makefile. Each folder declares what it builds in its own module.mk, with the
# functions of scripts/rules.mk.
#
#   make            build into $(BUILD)/bin
#   make run        install what is missing, build and serve (ARGS="--port 9000")
#   make test       install what is missing, build and run the quick tests; with ALL=1, every test
#   make lint       run every linter
#   make bench      measure Kennel beside its peers
#
#   SANITIZE=1      build with ASan and UBSan, into build-sanitize/
#   SANITIZE=thread build with ThreadSanitizer, into build-thread/ (make races)
#   COVERAGE=1      build for gcov, into build-coverage/ (make coverage)
#   WERROR=1        treat warnings as errors
#   LLAMA_PREFIX=   use your own build of libllama

VERSION := 0.1.0
FLAVOUR := $(if $(filter thread,$(SANITIZE)),thread,$(if $(SANITIZE),sanitize,$(if $(COVERAGE),coverage)))
BUILD ?= build$(FLAVOUR:%=-%)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all run test clean
MAKEFLAGS += --no-builtin-rules --no-print-directory
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

include scripts/rules.mk
include $(sort $(wildcard lib/*/module.mk))
include $(sort $(wildcard */module.mk))

all: $(PROGRAMS) $(SHARED_FILES)

run:
	@scripts/packages install build
	@$(MAKE) $(PARALLEL) all
	@exec $(BUILD)/bin/kennel serve $(ARGS)

test:
	@scripts/packages install build test
	@$(MAKE) $(PARALLEL) all test-programs
	@$(MAKE) test-unit
	@$(MAKE) test-e2e $(if $(ALL)$(ONLY),,ONLY='$(QUICK_TESTS)')

clean:
	rm -rf build build-sanitize build-thread build-coverage

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
