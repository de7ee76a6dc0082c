# make test-dist    as root: rpmlint, and the tarballs and the build in fresh roots of Debian 11 to 13

.PHONY: test-dist

test-dist:
	@scripts/packages install build dist arm64
	@scripts/as-invoker $(MAKE) rpm
	rpmlint --strict --config dist/rpmlint.toml $(DIST_ARCHS:%=$(BUILD)/flameagent-$(VERSION)-1.%.rpm)
	PACKAGES=$(abspath $(BUILD))/flameagent-$(VERSION) \
		bats --tap --timing --print-output-on-failure tests/dist/roots.bats
