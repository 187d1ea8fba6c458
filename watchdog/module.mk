$(eval $(call program,kennel-watchdog,watchdog,,))
