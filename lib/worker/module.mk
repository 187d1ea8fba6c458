$(eval $(call library,lib/worker))
