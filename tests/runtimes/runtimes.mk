# make test-runtimes    the tests of each runtime, on every version that we support
#
# `make test` runs the same files on the versions that Debian has, and .ci/run adds the oldest and
# the newest. Each file takes its versions from its variable: names for scripts/extra-tools, or
# "system" for the one on PATH.

ALL_JDKS := jdk8 jdk11 system jdk21 jdk25
ALL_NODES := node18 system node22 node24 node26
ALL_RUBIES := system ruby31 ruby32 ruby33 ruby34 ruby40
ALL_PHPS := php74 php80 php81 system php85
ALL_PERLS := perl532 system perl544

.PHONY: test-runtimes

test-runtimes:
	@scripts/extra-tools $(filter-out system,$(ALL_JDKS) $(ALL_NODES) $(ALL_RUBIES) $(ALL_PHPS) $(ALL_PERLS)) dotnet erlang
	@JDKS='$(ALL_JDKS)' NODES='$(ALL_NODES)' RUBIES='$(ALL_RUBIES)' PHPS='$(ALL_PHPS)' PERLS='$(ALL_PERLS)' \
		$(MAKE) test TESTS='cli/hotspot cli/import_jfr cli/import_dumps cli/v8 cli/ruby cli/php cli/perl tests/runtimes/unwalked.bats'
