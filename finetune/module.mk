$(eval $(call program,kennel-finetune,finetune, \
	lib/training lib/corpus lib/engine lib/kernels lib/prompt lib/worker lib/plan lib/card lib/adapter, \
	-lsodium $$(ENGINE_LIBS)))

# So that the loops over every parameter become vector code.
$(call objects_of,finetune/optimizer.c): FILE_CFLAGS = -fno-math-errno -ftree-vectorize
