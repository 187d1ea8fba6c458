# `make bench-million` builds what times a search among a million passages.
.PHONY: bench-million
bench-million: $(BUILD)/bench/million

$(BUILD)/bench/million: LIBS = -lsqlite3
$(BUILD)/bench/million: $(call objects_of,bench/search/million.c) \
		$(call archives_of,sources lib/index lib/corpus lib/prompt lib/common)
	$(link)
