$(eval $(call library,lib/kernels))

# Instrumenting the unrolled inner kernels takes the compiler many minutes, and would make every
# test of a model crawl. Their own tests put tensors against unreadable pages instead.
$(call objects_of,lib/kernels/avx2.c lib/kernels/avx512.c): FILE_CFLAGS = -fno-sanitize=all
