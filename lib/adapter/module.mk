$(eval $(call library,lib/adapter))
