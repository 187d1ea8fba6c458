$(eval $(call library,lib/card))
