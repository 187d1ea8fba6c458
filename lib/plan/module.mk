$(eval $(call library,lib/plan))
