$(eval $(call program,kennel-sources,sources,lib/corpus lib/index lib/prompt,-larchive -lcurl -lsqlite3))
