# `make soak` runs the chaos soak for MINUTES; SEED chooses its faults. `make soak-steady` sends REQUESTS with no fault.
.PHONY: soak soak-steady

soak: all $(BUILD)/tests/tiny_model
	@KENNEL_BUILD=$(abspath $(BUILD)) node bench/soak/main.js $(or $(MINUTES),30) $(or $(SEED),1)

soak-steady: all $(BUILD)/tests/tiny_model
	@KENNEL_BUILD=$(abspath $(BUILD)) node bench/soak/steady.js $(REQUESTS)
