$(eval $(call program,kennel-sources,sources,lib/training lib/adapter lib/corpus lib/index lib/prompt,-larchive -lcurl -lsodium -lsqlite3))
