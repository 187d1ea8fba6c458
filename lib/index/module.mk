$(eval $(call library,lib/index))

$(call archives_of,lib/index): $(BUILD)/obj/lib/index/nearest.o
$(BUILD)/obj/lib/index/nearest.o: lib/index/nearest.cc lib/index/nearest.h $(ENGINE)/stamp
	@mkdir -p $(@D)
	$(call say,CXX,$<)$(CXX) -std=c++17 -fno-exceptions -I. $(CPPFLAGS) -Wall -Wextra -fPIC $(CFLAGS) -c -o $@ $<
