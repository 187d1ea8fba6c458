$(eval $(call program,kennel-infer,inference,lib/worker lib/engine lib/kernels lib/prompt lib/plan lib/card lib/adapter, \
	-lcurl -lsodium $$(ENGINE_LIBS)))
# It shares diagnosis.c with kennel-infer, and links no engine.
$(eval $(call program,kennel-upstream,inference/upstream,inference lib/worker lib/prompt lib/plan lib/card,-lcurl))
