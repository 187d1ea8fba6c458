# How things are built. A module.mk calls `library`, `program` and `embed`.

CFLAGS ?= $(if $(filter thread,$(FLAVOUR)),-O1 -g1,-O2 -g)
ENGINE := $(BUILD)/engine
INSTRUMENTS_sanitize := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
INSTRUMENTS_thread := -fsanitize=thread
INSTRUMENTS_coverage := --coverage
INSTRUMENTS := $(INSTRUMENTS_$(FLAVOUR))
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat-security -Wvla \
	-Wno-format-truncation -Wno-missing-field-initializers $(if $(WERROR),-Werror)
KENNEL_CPPFLAGS := -std=c11 -D_GNU_SOURCE -DKENNEL_VERSION='"$(VERSION)"' -I. -isystem $(ENGINE)/include
KENNEL_CFLAGS = $(WARNINGS) -pthread -fPIC -fstack-protector-strong $(INSTRUMENTS) $(CFLAGS)
KENNEL_LDFLAGS = -pthread -Wl,--as-needed,-z,relro,-z,now $(INSTRUMENTS) $(LDFLAGS)

# Only the engine's own libraries are on this path, so nothing else comes from its prefix.
ENGINE_LIBS := -L$(ENGINE)/lib -lllama -lggml -lggml-cpu -lggml-base \
	-Wl,-rpath,'$$ORIGIN/../engine/lib',-rpath-link,$(ENGINE)/lib

PROGRAMS :=
ARCHIVES :=
SHARED_FILES :=
EMBEDDED_SOURCES :=
say = @$(if $(V),,printf '  %-6s %s\n' '$(1)' '$(2)';)

sources_in = $(sort $(shell find $(1) -name '*.c'))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
archives_of = $(patsubst %,$(BUILD)/obj/%.a,$(1))

# $(call library,FOLDER): every C file under FOLDER, main.c apart, goes into FOLDER.a.
define library
ARCHIVES += $(call archives_of,$(1))
$(call archives_of,$(1)): $(call objects_of,$(filter-out %/main.c,$(call sources_in,$(1))))
endef

# $(call program,NAME,FOLDER,LIBRARY FOLDERS,LINKER FLAGS): FOLDER/main.c, linked with the rest.
# Pass the engine as $$(ENGINE_LIBS).
define program
$(call library,$(2))
PROGRAMS += $(BUILD)/bin/$(1)
$(BUILD)/bin/$(1): LIBS = $(4)
$(BUILD)/bin/$(1): $(call objects_of,$(2)/main.c) $(call archives_of,$(2) $(3) lib/common)
	$$(link)
endef

# $(call embed,FOLDER,SYMBOL,FILES): adds `const struct embedded_file SYMBOL[]` to FOLDER's
# archive. A file is named by its path, or is given as NAME=PATH.
define embed
EMBEDDED_SOURCES += $(BUILD)/generated/$(2).c
$(call archives_of,$(1)): $(BUILD)/obj/$(BUILD)/generated/$(2).o
$(BUILD)/generated/$(2).c: scripts/embed $(foreach file,$(3),$(lastword $(subst =, ,$(file))))
	@mkdir -p $$(@D)
	$$(call say,EMBED,$(2))scripts/embed $(2) $(3) >$$@
endef

define link
@mkdir -p $(@D)
$(call say,LINK,$@)$(CC) $(KENNEL_LDFLAGS) -o $@ $(filter %.o,$^) \
	-Wl,--start-group $(filter %.a,$^) -Wl,--end-group $(LIBS) -lcjson -lm
endef

$(BUILD)/obj/%.o: %.c $(ENGINE)/stamp
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) $(KENNEL_CPPFLAGS) $(CPPFLAGS) $(KENNEL_CFLAGS) $(FILE_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.a:
	@mkdir -p $(@D)
	@rm -f $@ && $(AR) qcs $@ $^

# The stamp changes only when another engine is chosen, which rebuilds everything.
.PHONY: check-packages
check-packages:
	@scripts/packages check build

$(ENGINE)/stamp: check-packages
	@LLAMA_PREFIX='$(LLAMA_PREFIX)' scripts/engine $(ENGINE)
