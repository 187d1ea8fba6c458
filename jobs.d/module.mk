SHARED_FILES += $(patsubst %,$(BUILD)/share/kennel/%,$(wildcard jobs.d/*.cfg))

# By rename, because a running watchdog may be reading the folder.
$(BUILD)/share/kennel/jobs.d/%.cfg: jobs.d/%.cfg
	@mkdir -p $(@D)
	$(call say,COPY,$<)cp $< $@.new && mv $@.new $@
