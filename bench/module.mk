# `make bench` runs the sections of run.js, or those of SECTIONS="typing team". `make bench-gpu` runs a
# team's work on a GPU. LLAMA_SERVER, OLLAMA and VLLM name the peers; docs/performance.md has the rest.
.PHONY: bench bench-gpu

BENCH_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kennel/bench

bench: all $(BUILD)/tests/crowd $(BUILD)/tests/tiny_model
	@KENNEL_BUILD=$(abspath $(BUILD)) node bench/run.js $(BENCH_CACHE) $(SECTIONS)

bench-gpu: SECTIONS = gpu-1.5b gpu-7b vllm-1.5b vllm-7b vllm-keystrokes
bench-gpu: export LLAMA_SERVER ?= env LD_LIBRARY_PATH=$(BUILD)/engine/bin:$(BUILD)/engine/lib \
	$(BUILD)/engine/bin/llama-server
bench-gpu: bench

include $(wildcard bench/*/rules.mk)
