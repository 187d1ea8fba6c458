$(eval $(call library,lib/kernels))
