$(eval $(call library,lib/engine))

# For tokenize.c.
ENGINE_LIBS += -lunistring
