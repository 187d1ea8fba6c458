# Installing: `make install`, `make uninstall` (both take PREFIX and DESTDIR) and `make dist`.
.PHONY: install uninstall dist

PREFIX ?= /usr/local
DIST_NAME = kennel-$(VERSION)-linux-$(shell uname -m)
DIST_DIR ?= $(BUILD)
DIST_STAGE = $(DIST_DIR)/dist.partial

# $(call install_into,DESTDIR,PREFIX). The lists are whatever the other modules have declared.
install_into = BUILD='$(BUILD)' VERSION=$(VERSION) PROGRAMS='$(PROGRAMS)' SHARED_FILES='$(SHARED_FILES)' \
	EMBEDDED='$(foreach library,$(STATIC_LIBRARIES),$(lastword $(subst =, ,$(library))))' \
	scripts/install "$(1)" "$(2)"

install: all
	$(call say,INSTALL,$(DESTDIR)$(PREFIX))$(call install_into,$(DESTDIR),$(PREFIX))

uninstall:
	$(call say,REMOVE,$(DESTDIR)$(PREFIX))scripts/install --remove "$(DESTDIR)" "$(PREFIX)"

dist: all
	@rm -rf $(DIST_STAGE)
	@$(call install_into,$(DIST_STAGE),/usr/local)
	@mv $(DIST_STAGE)/usr/local $(DIST_STAGE)/$(DIST_NAME)
	$(call say,TAR,$(DIST_DIR)/$(DIST_NAME).tar.gz)tar -C $(DIST_STAGE) --sort=name --owner=0 --group=0 \
		--numeric-owner -czf $(DIST_DIR)/$(DIST_NAME).tar.gz $(DIST_NAME)
	@rm -rf $(DIST_STAGE)
