$(eval $(call program,kennel-eval,eval,lib/corpus lib/training lib/adapter lib/index lib/prompt,-lcurl -lsqlite3 -lsodium))
