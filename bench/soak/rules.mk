# `make soak` runs the chaos soak for MINUTES; SEED chooses its faults.
.PHONY: soak

soak: all $(BUILD)/tests/tiny_model
	@KENNEL_BUILD=$(abspath $(BUILD)) node bench/soak/main.js $(or $(MINUTES),30) $(or $(SEED),1)
