#!/usr/bin/env bats
# Perl's frames. PERLS lists the versions.
# Runs alone, since it measures.
# shellcheck disable=SC2034,SC2154

load common
load scripts

PROGRAM=perl
VERSIONS=${PERLS:-system}

chains() {
	check_scenes 'method recursion callback sorted string' "$program" scenes.pl
	mostly method.managed ";main::spin \(scenes\.pl:$(line_of 'the hot line' scenes.pl)\)" 90
	mostly callback.folded '^[^;]*;__libc_start_main.*;main::callback [^;]*;Perl_pp_entersub;[^;]*Util[^;]*;main::__ANON__ '
	mostly sorted.folded '^[^;]*;__libc_start_main.*;main::sorted [^;]*;Perl_pp_sort;.*;main::spin '
}

@test "Perl's subs have its own backtrace, at depth 2,000 and through C" {
	on_each_version chains
}

shares() {
	check_shares "$program" scenes.pl
}

@test "Perl's subs get their true shares" {
	on_each_version shares
}

thread() {
	flameagent run -o out.folded "$program" scenes.pl thread 0.2
	(($(total out.folded ';Perl_call_sv;main::in_thread \(scenes\.pl\);main::spin ') >= 150))
}

@test "a Perl thread has its own frames" {
	on_each_version thread
}

reuse() {
	check_reuse "$program" scenes.pl
}

@test "a Perl sub that was freed does not lend its name to the next" {
	on_each_version reuse
}

waits() {
	check_waits "$program" scenes.pl
}

@test "waits have Perl's frames, also those that began before we came" {
	on_each_version waits
}

@test "an unknown version of Perl keeps its native frames and says so once" {
	check_refusal 'this Perl is not a release from 5.32 to 5.44' \
		'const char PL_version = 37; void Perl_runops_standard(void) {}'
}
