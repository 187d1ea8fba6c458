$(eval $(call library,webgui))
