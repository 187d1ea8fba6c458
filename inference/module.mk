$(eval $(call program,kennel-infer,inference,lib/worker lib/engine lib/kernels lib/prompt lib/plan lib/card, \
	-lcurl $$(ENGINE_LIBS)))
