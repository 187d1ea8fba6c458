$(eval $(call program,kennel-finetune,finetune, \
	lib/training lib/corpus lib/engine lib/kernels lib/prompt lib/worker lib/plan lib/card lib/adapter, \
	-lsodium $$(ENGINE_LIBS)))
