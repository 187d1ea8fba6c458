$(eval $(call program,kennel,cli,lib/plan lib/card lib/worker lib/prompt,-lcurl))
