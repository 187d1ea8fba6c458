# The admin UI goes into kennel-web, with its libraries from the distribution, so it works offline.
STATIC_FILES := $(sort $(shell find static -name '*.html' -o -name '*.js' -o -name '*.css' -o -name '*.svg'))
STATIC_LIBRARIES := \
	vendor/chart.js=/usr/share/javascript/chart.js/chart.min.js \
	vendor/codemirror.css=/usr/share/javascript/codemirror/lib/codemirror.css \
	vendor/codemirror.js=/usr/share/javascript/codemirror/lib/codemirror.js \
	vendor/codemirror-python.js=/usr/share/javascript/codemirror/mode/python/python.js \
	vendor/marked.js=/usr/share/javascript/marked/marked.min.js \
	vendor/purify.js=/usr/share/nodejs/dompurify/dist/purify.min.js

$(eval $(call embed,webgui,static_files,$(foreach file,$(STATIC_FILES),$(file:static/%=%)=$(file)) $(STATIC_LIBRARIES)))

# So that a missing library is named as a package, and not as a target that make has no rule for.
$(foreach library,$(STATIC_LIBRARIES),$(lastword $(subst =, ,$(library)))): | check-packages
