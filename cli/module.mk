$(eval $(call program,kennel,cli,lib/corpus lib/plan lib/card lib/worker lib/prompt,-lcurl))
