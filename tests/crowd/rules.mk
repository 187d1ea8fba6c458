# Scripted hosts and editors by the thousand, for bench/scale.js and its test.
TEST_TOOLS += $(BUILD)/tests/crowd

$(BUILD)/tests/crowd: $(call objects_of,$(call sources_in,tests/crowd)) $(call archives_of,lib/common)
	$(link)
