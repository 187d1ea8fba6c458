$(eval $(call program,kennel-infer,inference,lib/worker lib/engine lib/kernels lib/prompt lib/plan lib/card lib/adapter, \
	-lcurl -lsodium $$(ENGINE_LIBS)))
