# make deb    build/flameagent_VERSION_amd64.deb, built from a copy of the sources
#
# Also what `make install` puts beside the binary: the unit, the man page and the completions.

UNIT_DIR ?= $(PREFIX)/lib/systemd/system
ZSH_DIR ?= $(PREFIX)/share/zsh/site-functions
SHARE := $(BUILD)/share
DEB_TREE := $(BUILD)/deb/flameagent

# SOURCE:DESTINATION
INSTALLED_FILES = \
	$(SHARE)/man:$(PREFIX)/share/man/man1/flameagent.1 \
	$(SHARE)/bash:$(PREFIX)/share/bash-completion/completions/flameagent \
	$(SHARE)/zsh:$(ZSH_DIR)/_flameagent \
	$(SHARE)/fish:$(PREFIX)/share/fish/vendor_completions.d/flameagent.fish \
	systemd/flameagent.sysusers:$(PREFIX)/lib/sysusers.d/flameagent.conf

.PHONY: deb install-support uninstall-support

$(SHARE)/man $(SHARE)/bash $(SHARE)/zsh $(SHARE)/fish: $(SHARE)/%: $(BINARY) scripts/from-help \
		docs/flameagent.1
	@mkdir -p $(@D)
	$(call say,GEN) scripts/from-help $* $(BINARY) >$@

all: $(SHARE)/man $(SHARE)/bash $(SHARE)/zsh $(SHARE)/fish
install: install-support
uninstall: uninstall-support

install-support: all
	@set -e; for pair in $(INSTALLED_FILES); do \
		install -v -D -m 644 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}"; \
	done
	sed 's|^ExecStart=/usr|ExecStart=$(PREFIX)|' systemd/flameagent.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNIT_DIR)/flameagent.service"

uninstall-support:
	for pair in $(INSTALLED_FILES); do rm -f "$(DESTDIR)$${pair#*:}"; done
	rm -f "$(DESTDIR)$(UNIT_DIR)/flameagent.service"

# The package gets Debian's compiler flags, not those of this build.
deb:
	@scripts/packages check build
	@command -v dh >/dev/null || { echo "make deb needs: apt-get install debhelper" >&2; exit 1; }
	rm -rf $(BUILD)/deb && mkdir -p $(DEB_TREE)
	tar -c --exclude=./build --exclude=./.git --exclude=./node_modules . | tar -x -C $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u CFLAGS -u LDFLAGS -u BUILD -u SANITIZE \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	cp $(BUILD)/deb/flameagent_*.deb $(BUILD)
	@echo "Install it with: sudo apt-get install" $(abspath $(BUILD))/flameagent_*.deb
