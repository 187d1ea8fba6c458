# tests/fuzz/NAME.c is one libFuzzer target; CONTRIBUTING.md says how to add and run one.
.PHONY: fuzz fuzz-programs

FUZZ_CC ?= clang
FUZZ := $(BUILD)/fuzz
FUZZ_TARGETS := $(basename $(notdir $(call only,$(wildcard tests/fuzz/*.c))))
FUZZ_PROGRAMS := $(addprefix $(FUZZ)/,$(FUZZ_TARGETS))
FUZZ_SUPPORT := $(call objects_of,$(call sources_in,tests/fuzz/support))
FUZZ_MUTATOR := $(call objects_of,tests/fuzz/support/mutate_json.c)
FUZZ_FLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all
SECONDS ?= 3
SEED ?= 0

fuzz: $(FUZZ_TARGETS:%=fuzz-run-%)

fuzz-run-%: $(FUZZ)/%
	@scripts/fuzz $< $(SECONDS) $(SEED)

fuzz-programs: $(FUZZ_PROGRAMS)

$(FUZZ)/obj/%.o: %.c $(ENGINE)/stamp
	@mkdir -p $(@D)
	$(call say,CLANG,$<)$(FUZZ_CC) $(KENNEL_CPPFLAGS) $(FUZZ_FLAGS) -w -MMD -MP -c -o $@ $<

# The kernels parse nothing and take minutes to instrument, so they are linked as they are. The tests'
# objects go first, so that their definitions replace the product's, and these plain archives last,
# so that theirs replace nothing.
$(FUZZ_PROGRAMS): $(call archives_of,lib/kernels lib/common) tests/fuzz/rules.mk
	$(call say,LINK,$@)$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $(filter $(FUZZ)/obj/tests/%,$^) \
		$(filter-out $(FUZZ)/obj/tests/%,$(filter %.o,$^)) $(filter %.a,$^) -Wl,--allow-multiple-definition \
		-Wl,--as-needed,--wrap=cJSON_GetObjectItemCaseSensitive \
		$(filter-out -fopenmp,$(TEST_LIBS)) -lcjson -lm

# Only what a target reaches is instrumented. The plain build's symbols say what that is.
fuzz_folders = $(filter-out lib/kernels,$(ARCHIVES:$(BUILD)/obj/%.a=%))
fuzz_candidates = $(call objects_of,$(filter-out %/main.c,$(call sources_in,$(fuzz_folders))) \
	$(EMBEDDED_SOURCES))
$(FUZZ)/%.mk: $(BUILD)/obj/tests/fuzz/%.o $(FUZZ_SUPPORT) $$(ARCHIVES) scripts/reached-objects
	@mkdir -p $(@D)
	@scripts/reached-objects '$< $(FUZZ_MUTATOR)' $(filter-out $(FUZZ_MUTATOR),$(FUZZ_SUPPORT)) \
		$(fuzz_candidates) | \
		sed 's|^$(BUILD)/|$(FUZZ)/$*: $(FUZZ)/|' >$@

ifneq ($(filter fuzz%,$(MAKECMDGOALS)),)
include $(FUZZ_PROGRAMS:%=%.mk)
-include $(shell find $(FUZZ)/obj -name '*.d' 2>/dev/null)
endif
