# `make races` runs the threaded code under ThreadSanitizer. TESTS names black-box tests to add.
.PHONY: races

ifeq ($(SANITIZE),thread)
RACE_UNITS := $(addprefix $(BUILD)/tests/,kernels-pool_test web-loop_test)
RACE_REPORTS := $(abspath $(BUILD))/races

# Reports go to files, since a process that is killed has no exit status to fail by. Without
# address randomisation, because GCC's sanitizer cannot start under that of newer kernels.
races: export TSAN_OPTIONS := log_path=$(RACE_REPORTS)/report \
	suppressions=$(abspath tests/races/suppressions)
races: export KENNEL_BUILD := $(abspath $(BUILD))
races: export KENNEL_SANITIZE := thread
races: FIXED = $(shell setarch -R true 2>/dev/null && echo setarch -R)
races: all $(RACE_UNITS) $(BUILD)/tests/tiny_model $(if $(TESTS),$(TEST_TOOLS))
	@rm -rf $(RACE_REPORTS) && mkdir $(RACE_REPORTS)
	@failed=; for test in $(RACE_UNITS); do $(FIXED) $$test || failed=1; done; \
	$(FIXED) node --test --test-reporter=spec tests/races/busy-server.js $(TESTS) || failed=1; \
	! grep -rh '' $(RACE_REPORTS) && [ -z "$$failed" ]
else
races:
	@$(MAKE) $(PARALLEL) races SANITIZE=thread
endif
