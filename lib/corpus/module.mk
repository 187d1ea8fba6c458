$(eval $(call library,lib/corpus))
