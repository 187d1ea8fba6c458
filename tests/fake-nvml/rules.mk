FAKE_NVML := $(BUILD)/tests/fake-nvml/libnvidia-ml.so.1
TEST_TOOLS += $(FAKE_NVML)

$(FAKE_NVML): $(call objects_of,$(call sources_in,tests/fake-nvml)) $(call archives_of,lib/common)
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) -shared $(KENNEL_LDFLAGS) -Wl,-Bsymbolic -o $@ $^ -lcjson -lm
