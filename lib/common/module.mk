$(eval $(call library,lib/common))
