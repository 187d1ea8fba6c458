$(eval $(call program,kennel-eval,eval,lib/training lib/corpus lib/adapter lib/index lib/prompt,-lcurl -lsqlite3 -lsodium))
