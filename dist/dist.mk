# make dist    build/flameagent-VERSION-linux-ARCH.tar.gz, whose binary needs only glibc 2.31
# make rpm     the same binary and the unit, as build/flameagent-VERSION-1.ARCH.rpm
#
# Both are made for each of DIST_ARCHS.

VERSION := $(shell sed -n 's/.*FLAMEAGENT_VERSION "\(.*\)"/\1/p' agent/version.h)
DIST_ARCHS ?= x86_64 aarch64

# These are for the rules below, where $* is the architecture.
DIST = $(abspath $(BUILD))/dist/$*
DIST_NAME = flameagent-$(VERSION)-linux-$*
DIST_TRIPLET = $*-linux-gnu
SYSROOT = $(DIST)/sysroot
SYSROOT_LIBS = $(SYSROOT)/usr/lib/$(DIST_TRIPLET)

# A cross compiler looks among its own headers and libraries before those of a sysroot.
DIST_CPPFLAGS = --sysroot=$(SYSROOT) -isystem $(SYSROOT)/usr/include/$(DIST_TRIPLET) \
	-isystem $(SYSROOT)/usr/include -ffile-prefix-map=$(CURDIR)=. -D_FORTIFY_SOURCE=2
DIST_LDFLAGS = -B$(SYSROOT_LIBS) -L$(SYSROOT_LIBS) -Wl,-z,relro,-z,now,-Map=$(DIST)/link.map \
	-Wl,-rpath-link=$(SYSROOT)/lib/$(DIST_TRIPLET):$(SYSROOT_LIBS)

.PHONY: dist rpm $(DIST_ARCHS:%=dist-%) $(DIST_ARCHS:%=rpm-%)

dist: $(DIST_ARCHS:%=dist-%)
rpm: $(DIST_ARCHS:%=rpm-%)

$(DIST_ARCHS:%=dist-%): dist-%: $(BINARY)
	@command -v $(DIST_TRIPLET)-gcc >/dev/null || { echo "make dist needs: apt-get install" \
		"gcc-$(subst _,-,$(DIST_TRIPLET)), or DIST_ARCHS=$$(uname -m)" >&2; exit 1; }
	[ -e $(SYSROOT) ] || dist/make-sysroot $(if $(filter aarch64,$*),arm64,amd64) $(SYSROOT)
	rm -rf $(DIST)/$(DIST_NAME)
	$(MAKE) install BUILD=$(BUILD)/dist/$*/build DESTDIR=$(DIST)/$(DIST_NAME) PREFIX=/usr/local \
		CC=$(DIST_TRIPLET)-gcc NATIVE_BINARY=$(BINARY) CPPFLAGS='$(DIST_CPPFLAGS)' \
		CFLAGS='-O2 -fstack-protector-strong' LDFLAGS='$(DIST_LDFLAGS)'
	mv $(DIST)/$(DIST_NAME)/usr/local/* $(DIST)/$(DIST_NAME) && rm -r $(DIST)/$(DIST_NAME)/usr
	dist/copy-licences $(SYSROOT) $(DIST)/$(DIST_NAME)/share/doc/flameagent
	tar -czf $(BUILD)/$(DIST_NAME).tar.gz --owner=0 --group=0 --sort=name -C $(DIST) $(DIST_NAME)
	@echo "Install it with: sudo tar -xf $(BUILD)/$(DIST_NAME).tar.gz -C /usr/local" \
		"--strip-components=1 --no-overwrite-dir"

$(DIST_ARCHS:%=rpm-%): rpm-%: dist-%
	@command -v rpmbuild >/dev/null || { echo "make rpm needs: apt-get install rpm" >&2; exit 1; }
	rpmbuild --quiet -bb dist/flameagent.spec --target $* -D '__strip $(DIST_TRIPLET)-strip' \
		-D '_topdir $(DIST)/rpm' -D 'version $(VERSION)' \
		-D '_sourcedir $(abspath $(BUILD))' -D '_rpmdir $(abspath $(BUILD))' \
		-D '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' -D 'project $(CURDIR)'
	@echo "Install it with: sudo dnf install $(BUILD)/flameagent-$(VERSION)-1.$*.rpm"
