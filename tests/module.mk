# tests/unit/**/NAME_test.c is one cmocka program, and tests/tools/NAME.c one helper program.
# Both may use any folder's code, and the C files of tests/support/.
.PHONY: test-programs test-unit test-e2e

UNIT_SOURCES := $(sort $(shell find tests/unit -name '*_test.c'))
unit_program = $(BUILD)/tests/$(subst /,-,$(patsubst tests/unit/%.c,%,$(1)))
UNIT_TESTS := $(foreach source,$(UNIT_SOURCES),$(call unit_program,$(source)))
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tests/%,$(wildcard tests/tools/*.c))
TEST_LIBS = -lcmocka -lcjose -larchive -lmicrohttpd -lsqlite3 -lsodium -lz -lzstd -lcurl -lcrypto -fopenmp -ldl $(ENGINE_LIBS)

$(eval $(call library,tests/support))

define test_program
$(1): LIBS = $$(TEST_LIBS)
$(1): $(call objects_of,$(2)) $$$$(ARCHIVES)
	$$(link)
endef

.SECONDEXPANSION:
$(foreach source,$(UNIT_SOURCES),$(eval $(call test_program,$(call unit_program,$(source)),$(source))))
$(foreach tool,$(TEST_TOOLS),$(eval $(call test_program,$(tool),tests/tools/$(notdir $(tool)).c)))

# ONLY="word..." runs the tests whose path holds one of those words.
only = $(strip $(foreach path,$(1),$(if $(if $(ONLY),$(strip $(foreach word,$(ONLY),$(findstring $(word),$(path)))),all),$(path))))
# A black-box test of each program, with no download and no browser.
QUICK_TESTS := cli/server dialects/openai inference/generation manual/ prompt/cases retrieval/completion \
	sources/scan training/ watchdog/files web/keys

# A folder under tests/ that builds something else has a rules.mk, which adds to TEST_TOOLS.
include $(sort $(wildcard tests/*/rules.mk))

test-programs: $(UNIT_TESTS) $(TEST_TOOLS)

test-unit: $(call only,$(UNIT_TESTS)) $(TEST_TOOLS)
	@failed=; for test in $(call only,$(UNIT_TESTS)); do \
		KENNEL_BUILD=$(abspath $(BUILD)) $$test || failed="$$failed $$test"; done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed"; exit 1; }

test-e2e: all $(TEST_TOOLS) node_modules/.package-lock.json
	@KENNEL_BUILD=$(abspath $(BUILD)) KENNEL_SANITIZE=$(SANITIZE) node --test --test-reporter=spec \
		--test-concurrency=2 $(or $(call only,$(sort $(shell find tests/e2e -name '*.test.js'))), \
		$(error no path under tests/e2e holds "$(ONLY)"))

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
