# Kennel's side of bench/finetune/compare.py.
$(BUILD)/bench/finetune: LIBS = -lsodium $(ENGINE_LIBS)
$(BUILD)/bench/finetune: $(call objects_of,bench/finetune/main.c) \
		$(call archives_of,finetune lib/training lib/adapter lib/corpus lib/prompt lib/card lib/engine lib/kernels lib/common)
	$(link)

.PHONY: bench-finetune
bench-finetune: $(BUILD)/bench/finetune
	$(or $(TORCH_PYTHON),python3) bench/finetune/compare.py $< '$(GGUF)' '$(CHECKPOINT)' $(ARGS)
