$(eval $(call library,lib/card))
$(eval $(call embed,lib/card,catalogue_files,lib/card/catalogue.json))
