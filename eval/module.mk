$(eval $(call program,kennel-eval,eval,lib/corpus lib/training lib/adapter,-lcurl -lsodium))
