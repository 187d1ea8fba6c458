$(eval $(call library,lib/training))
