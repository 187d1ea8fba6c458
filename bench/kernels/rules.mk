# `make bench-kernels` builds the kernels' benchmark. It is no part of `make all`.
.PHONY: bench-kernels
bench-kernels: $(BUILD)/bench/kernels

$(BUILD)/bench/kernels: LIBS = $(ENGINE_LIBS)
$(BUILD)/bench/kernels: $(call objects_of,$(call sources_in,bench/kernels)) \
		$(call archives_of,lib/kernels lib/common)
	$(link)
