$(eval $(call program,kennel-infer,inference,lib/worker lib/engine lib/kernels lib/prompt lib/plan lib/card lib/adapter, \
	-lcurl -lsodium $$(ENGINE_LIBS)))
# It shares the guide, the reply and the diagnosis with kennel-infer, and needs the engine only to tokenise.
$(eval $(call program,kennel-upstream,inference/upstream,inference lib/worker lib/engine lib/kernels lib/prompt lib/plan lib/card lib/adapter, \
	-lcurl -lsodium $$(ENGINE_LIBS)))
