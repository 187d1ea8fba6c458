# `make faults` spoils every step of every operation; ONLY=word narrows that to some operations.
.PHONY: faults

FAULT_SHIM := $(BUILD)/tests/fault-shim.so
TEST_TOOLS += $(FAULT_SHIM)

# With no sanitizer, since it is loaded before their libraries, and into other programs too.
$(FAULT_SHIM): tests/faults/shim.c
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O2 -g -fPIC -shared -o $@ $< -ldl

faults: all $(TEST_TOOLS)
	@KENNEL_BUILD=$(abspath $(BUILD)) KENNEL_SANITIZE=$(SANITIZE) node tests/faults/main.js \
		$(if $(ONLY),--only=$(ONLY)) $(if $(FAULT),--fault=$(FAULT))
