# make dist    build/flameagent-VERSION-linux-x86_64.tar.gz, whose binary needs only glibc 2.31
# make rpm     the same binary and the unit, as build/flameagent-VERSION-1.x86_64.rpm

VERSION := $(shell sed -n 's/.*FLAMEAGENT_VERSION "\(.*\)"/\1/p' agent/version.h)
DIST := $(abspath $(BUILD))/dist
DIST_NAME := flameagent-$(VERSION)-linux-x86_64
TARBALL := $(BUILD)/$(DIST_NAME).tar.gz
SYSROOT := $(DIST)/sysroot
SYSROOT_LIBS := $(SYSROOT)/usr/lib/x86_64-linux-gnu

# The headers of the kernel, and of the libraries that are opened on demand, are this machine's.
DIST_CPPFLAGS := --sysroot=$(SYSROOT) -idirafter /usr/include/x86_64-linux-gnu \
	-idirafter /usr/include -ffile-prefix-map=$(CURDIR)=. -D_FORTIFY_SOURCE=2
DIST_LDFLAGS := -B$(SYSROOT_LIBS) -L$(SYSROOT_LIBS) -Wl,-z,relro,-z,now,-Map=$(DIST)/link.map

.PHONY: dist rpm

$(SYSROOT): | dist/make-sysroot
	dist/make-sysroot $@

dist: | $(SYSROOT)
	rm -rf $(DIST)/$(DIST_NAME)
	$(MAKE) install BUILD=$(BUILD)/dist/build DESTDIR=$(DIST)/$(DIST_NAME) PREFIX=/usr/local \
		CPPFLAGS='$(DIST_CPPFLAGS)' CFLAGS='-O2 -fstack-protector-strong' LDFLAGS='$(DIST_LDFLAGS)'
	mv $(DIST)/$(DIST_NAME)/usr/local/* $(DIST)/$(DIST_NAME) && rm -r $(DIST)/$(DIST_NAME)/usr
	dist/copy-licences $(SYSROOT) $(DIST)/$(DIST_NAME)/share/doc/flameagent
	tar -czf $(TARBALL) --owner=0 --group=0 --sort=name -C $(DIST) $(DIST_NAME)
	@echo "Install it with: sudo tar -xf $(TARBALL) -C /usr/local --strip-components=1 --no-overwrite-dir"

rpm: dist
	@command -v rpmbuild >/dev/null || { echo "make rpm needs: apt-get install rpm" >&2; exit 1; }
	rpmbuild --quiet -bb dist/flameagent.spec -D '_topdir $(DIST)/rpm' -D 'version $(VERSION)' \
		-D '_sourcedir $(abspath $(BUILD))' -D '_rpmdir $(abspath $(BUILD))' \
		-D '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' -D 'project $(CURDIR)'
	@echo "Install it with: sudo dnf install $(BUILD)/flameagent-$(VERSION)-1.x86_64.rpm"
