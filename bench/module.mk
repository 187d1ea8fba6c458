# `make bench` runs every section of run.js, or those of SECTIONS="typing crowd".
# LLAMA_SERVER and OLLAMA name the peers; docs/performance.md has the rest.
.PHONY: bench

BENCH_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kennel/bench

bench: all $(BUILD)/tests/crowd $(BUILD)/tests/tiny_model $(BENCH_CACHE)/coder-1.5b-shape-q8_0.gguf
	@KENNEL_BUILD=$(abspath $(BUILD)) node bench/run.js $(BENCH_CACHE) $(SECTIONS)

$(BENCH_CACHE)/coder-1.5b-shape-q8_0.gguf:
	python3 -m venv $(BENCH_CACHE)/python
	$(BENCH_CACHE)/python/bin/pip install --quiet numpy gguf
	$(BENCH_CACHE)/python/bin/python bench/models/make_models.py $(BENCH_CACHE) --shapes

include $(wildcard bench/*/rules.mk)
