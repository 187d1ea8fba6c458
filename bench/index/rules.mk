# `make bench-index` builds what the index section of `make bench` measures look-ups with.
.PHONY: bench-index
bench-index: $(BUILD)/bench/index
bench: bench-index

$(BUILD)/bench/index: LIBS = -lsqlite3
$(BUILD)/bench/index: $(call objects_of,bench/index/main.c) \
		$(call archives_of,lib/index lib/corpus lib/prompt lib/common)
	$(link)
