# make test-runtimes    the tests of each runtime, on every version that we support
#
# `make test` runs the same files on the versions that Debian has, and .ci/run adds the oldest and
# the newest. Each file takes its versions from its variable: names for scripts/extra-tools, or
# "system" for the one on PATH.

ALL_JDKS := jdk8 jdk11 system jdk21 jdk25
ALL_NODES := node18 system node22 node24 node26

.PHONY: test-runtimes

test-runtimes:
	@scripts/extra-tools $(filter-out system,$(ALL_JDKS) $(ALL_NODES))
	@JDKS='$(ALL_JDKS)' NODES='$(ALL_NODES)' $(MAKE) test TESTS='cli/hotspot cli/v8'
