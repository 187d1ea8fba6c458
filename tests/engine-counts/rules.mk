ENGINE_COUNTS := $(BUILD)/tests/engine-counts.so
TEST_TOOLS += $(ENGINE_COUNTS)

# With no sanitizer, since it is loaded before their libraries.
$(ENGINE_COUNTS): tests/engine-counts/counts.c $(ENGINE)/stamp
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) $(KENNEL_CPPFLAGS) $(WARNINGS) -O2 -fPIC -shared -o $@ $< -ldl
