$(eval $(call program,kennel-web,webgui,lib/training lib/index lib/corpus lib/join lib/worker lib/card lib/plan lib/prompt lib/adapter,-lcjose -lcurl -lmicrohttpd -lsqlite3 -lsodium -lz -lzstd))
$(eval $(call embed,webgui,migration_files,$(sort $(wildcard webgui/store/migrations/*.sql))))
