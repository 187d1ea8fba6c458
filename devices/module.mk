# It links no driver and no engine: each is opened at run time, in a child that may crash or hang.
$(eval $(call program,kennel-devices,devices,lib/plan,-ldl))
KENNEL_CPPFLAGS += -isystem $(ENGINE)/nvml
$(eval $(call program,kennel-agent,devices/agent,lib/join lib/adapter lib/card lib/plan lib/worker,-lcurl -lsodium))
