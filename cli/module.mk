$(eval $(call program,kennel,cli,lib/corpus lib/join lib/plan lib/card lib/worker lib/prompt,-lcurl -lsqlite3 -lsodium))
$(eval $(call embed,cli,cli_known_migrations,$(sort $(wildcard webgui/store/migrations/*.sql))))
