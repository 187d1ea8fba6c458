$(eval $(call library,lib/index))
