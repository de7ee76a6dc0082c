# make deb    build/flameagent_VERSION_ARCH.deb, built from a copy of the sources
#
# Also what `make install` puts beside the binary: the unit, the man page and the completions.

UNIT_DIR ?= $(PREFIX)/lib/systemd/system
ZSH_DIR ?= $(PREFIX)/share/zsh/site-functions
NATIVE_BINARY ?= $(BINARY) # a cross build needs another that runs here, to print the help
DEB_TREE := $(BUILD)/deb/flameagent

# KIND:DESTINATION, for scripts/from-help.
GENERATED_FILES = \
	man:$(PREFIX)/share/man/man1/flameagent.1 \
	bash:$(PREFIX)/share/bash-completion/completions/flameagent \
	zsh:$(ZSH_DIR)/_flameagent \
	fish:$(PREFIX)/share/fish/vendor_completions.d/flameagent.fish
INSTALLED_UNIT = $(DESTDIR)$(UNIT_DIR)/flameagent.service
INSTALLED_USERS = $(DESTDIR)$(PREFIX)/lib/sysusers.d/flameagent.conf

.PHONY: deb install-support uninstall-support

install: install-support
uninstall: uninstall-support

install-support: $(BINARY)
	@set -e; for pair in $(GENERATED_FILES); do \
		install -D -m 644 /dev/null "$(DESTDIR)$${pair#*:}"; \
		scripts/from-help "$${pair%%:*}" $(NATIVE_BINARY) >"$(DESTDIR)$${pair#*:}"; \
	done
	install -D -m 644 systemd/flameagent.sysusers "$(INSTALLED_USERS)"
	install -D -m 644 systemd/flameagent.service "$(INSTALLED_UNIT)"
	sed -i 's|^ExecStart=/usr|ExecStart=$(PREFIX)|' "$(INSTALLED_UNIT)"

uninstall-support:
	for pair in $(GENERATED_FILES); do rm -f "$(DESTDIR)$${pair#*:}"; done
	rm -f "$(INSTALLED_USERS)" "$(INSTALLED_UNIT)"

# The package gets Debian's compiler flags, not those of this build.
deb:
	@scripts/packages check build deb
	rm -rf $(BUILD)/deb && mkdir -p $(DEB_TREE)
	tar -c --exclude=./build --exclude=./.git --exclude=./node_modules . | tar -x -C $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u CFLAGS -u LDFLAGS -u BUILD -u SANITIZE \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	cp $(BUILD)/deb/flameagent_*.deb $(BUILD)
	@echo "Install it with: sudo apt-get install" $(abspath $(BUILD))/flameagent_*.deb
