$(eval $(call library,lib/join))
