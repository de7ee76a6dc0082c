#!/usr/bin/env bats
# Ruby's frames. RUBIES lists the versions.
# Runs alone, since it measures.
# shellcheck disable=SC2034,SC2154

load common
load scripts

PROGRAM=ruby
VERSIONS=${RUBIES:-system}

chains() {
	check_scenes 'method recursion callback fiber thread long' "$program" --disable-gems scenes.rb
	mostly method.managed ';Scenes\.method [^;]*;Shop::Kiln\.light [^;]*;Shop::Kiln#fire [^;]*;Shop::Glazing#glaze '
	mostly method.managed ";Object#spin \(scenes\.rb:$(line_of 'the hot line' scenes.rb)\)" 90
	mostly callback.folded '^[^;]*;__libc_start_main.*;Enumerable#sort_by;.*;rb_yield[^;]*;(.*;)?block in Scenes\.callback .*;Array#each_index;.*rb_yield[^;]*;block \(2 levels\) in Scenes\.callback '
}

@test "Ruby's methods, blocks, threads and fibers have its own backtrace, at depth 2,000 and through C" {
	on_each_version chains
}

compiled() {
	# conda-forge builds 3.2 without it.
	[[ $("$program" --yjit -v 2>&1) == *+YJIT* ]] || return 0
	check_scenes 'method recursion callback' "$program" --disable-gems --yjit --yjit-call-threshold=1 scenes.rb
	mostly callback.folded '^[^;]*;__libc_start_main.*;Enumerable#sort_by;.*;rb_yield'

	# While it compiles or builds a Regexp, its code has more on the stack.
	flameagent run -o out.folded "$program" --disable-gems --yjit --yjit-call-threshold=1 scenes.rb fresh 0.4
	grep -v '^[^;]*;[^;]*_\[k\]' out.folded >user.folded # its exit has no user frames
	mostly user.folded '^[^;]*;[^;]*;__libc_start_main' 90
}

@test "under YJIT, Ruby's frames and the native ones stay" {
	on_each_version compiled
}

shares() {
	check_shares "$program" --disable-gems scenes.rb
}

@test "Ruby's threads get their true shares" {
	on_each_version shares
}

reuse() {
	check_reuse "$program" --disable-gems scenes.rb
}

@test "Ruby's methods keep their names while others are freed and the heap is compacted" {
	on_each_version reuse
}

waits() {
	check_waits "$program" --disable-gems scenes.rb
	(($(total stuck.folded ';Object#left \(scenes\.rb\);Thread::Queue#pop') >= 290000))
	(($(total stuck.folded ';Object#right \(scenes\.rb\);Thread::Queue#pop') >= 290000))
}

@test "waits have Ruby's frames, also those that began before we came" {
	on_each_version waits
}

@test "an unknown version of Ruby keeps its native frames and says so once" {
	check_refusal 'this Ruby is not one of 3.1 to 4.0' \
		'const int ruby_api_version[] = {9, 9, 0}; void rb_profile_frames(void) {}'
}
