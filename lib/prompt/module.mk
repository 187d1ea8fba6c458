$(eval $(call library,lib/prompt))
