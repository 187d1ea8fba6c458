$(eval $(call library,lib/kernels))

# Instrumenting the unrolled inner kernels takes the compiler many minutes, and would make every
# test of a model crawl. Their own tests put tensors against unreadable pages instead.
$(call objects_of,lib/kernels/avx2.c lib/kernels/avx512.c): FILE_CFLAGS = -fno-sanitize=all

# For llama-server, whose packaged CPU back end has no AVX. It could not load a sanitized one.
ifeq ($(SANITIZE),)
SHARED_FILES += $(BUILD)/share/kennel/kennel-kernels.so
$(BUILD)/share/kennel/kennel-kernels.so: LIBS = -shared -Wl,--exclude-libs,ALL \
	-L$(ENGINE)/lib -lggml -lggml-cpu -lggml-base
$(BUILD)/share/kennel/kennel-kernels.so: $(call objects_of,lib/kernels/plugin.c) $(call archives_of,lib/kernels lib/common)
	$(link)
endif
