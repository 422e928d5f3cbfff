# Installation and the source package.
DESTINATION = $(call quote,$(DESTDIR)$(ABSOLUTE_PREFIX))
# The shell leaves the ~ of PREFIX=~/x alone, and make's abspath splits at spaces.
ABSOLUTE_PREFIX = $(shell realpath -ms -- $(call quote,$(if $(filter ~%,$(firstword $(PREFIX))),$(HOME)$(PREFIX:~%=%),$(PREFIX))))
INSTALLED := $(PREFIX_FILES:$(BUILD)/%=%)
DIST := $(BUILD)/lop2-$(LOP2_VERSION).tar.gz

.PHONY: install uninstall dist
install: prefix
	@set -e; umask 022; to=$(DESTINATION); for file in $(INSTALLED); do \
	  mkdir -p "$$to/$${file%/*}"; \
	  if [ -L $(BUILD)/$$file ]; then ln -sfn "$$(readlink $(BUILD)/$$file)" "$$to/$$file"; \
	  elif [ -x $(BUILD)/$$file ]; then install -m 755 $(BUILD)/$$file "$$to/$$file"; \
	  else install -m 644 $(BUILD)/$$file "$$to/$$file"; fi; \
	done
	@$(call fill_in,$(ABSOLUTE_PREFIX)) packaging/lop2.pc.in >$(DESTINATION)/lib/pkgconfig/lop2.pc
	@echo "Installed lop2 $(LOP2_VERSION), $(if $(LOP2_HAVE_MPI),with,without) MPI and $(if $(LOP2_HAVE_HDF5),with,without) HDF5, in" $(DESTINATION)

uninstall:
	cd $(DESTINATION) && rm -f $(INSTALLED) && \
	  find include/lop2 lib/cmake/lop2 share/lop2 share/doc/lop2 -depth -type d -empty -delete

dist:
	@mkdir -p $(BUILD)
	packaging/make-dist.sh lop2-$(LOP2_VERSION) $(DIST)
