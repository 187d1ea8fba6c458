$(eval $(call library,lib/engine))
