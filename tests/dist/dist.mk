# make test-dist    as root: rpmlint, and the tarball and the build in fresh roots of Debian 11 to 13

.PHONY: test-dist

test-dist:
	@scripts/packages install build dist
	@scripts/as-invoker $(MAKE) rpm
	rpmlint --strict --config dist/rpmlint.toml $(BUILD)/flameagent-$(VERSION)-1.x86_64.rpm
	TARBALL=$(abspath $(TARBALL)) bats --tap --timing --print-output-on-failure tests/dist/roots.bats
