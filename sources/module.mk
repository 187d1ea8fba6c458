$(eval $(call program,kennel-sources,sources,lib/corpus,-larchive))
