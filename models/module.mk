$(eval $(call program,kennel-models,models,lib/card lib/plan lib/prompt lib/worker lib/engine lib/kernels,\
	-lcurl -lcrypto -fopenmp $$(ENGINE_LIBS)))
