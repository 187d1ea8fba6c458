$(eval $(call library,lib/engine))

# For tokenize.c and text_parts.c.
ENGINE_LIBS += -lunistring
