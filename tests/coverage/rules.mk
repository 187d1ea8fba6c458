# `make coverage` runs the tests (or those of ONLY=word) under gcov, and prints the share of lines run.
.PHONY: coverage

ifdef COVERAGE
COVERAGE_FLUSH := $(call objects_of,tests/coverage/flush.c)
$(PROGRAMS): $(COVERAGE_FLUSH)
$(PROGRAMS): LDFLAGS += -Wl,--wrap=_exit
# Counters in the inner loops would make every test of a model crawl.
$(call objects_of,lib/kernels/avx2.c lib/kernels/avx512.c): INSTRUMENTS :=

# Some tests run programs that may not write to the build, and read what those print.
coverage: export GCOV_ERROR_FILE := /dev/null
coverage:
	@$(MAKE) $(PARALLEL) all $(TEST_TOOLS) $(call only,$(UNIT_TESTS))
	@find $(BUILD)/obj -name '*.gcda' -delete
	@$(MAKE) --keep-going -j1 test-unit test-e2e; status=$$?; \
	node tests/coverage/report.js $(BUILD) && exit $$status
else
coverage:
	@$(MAKE) coverage COVERAGE=1
endif
