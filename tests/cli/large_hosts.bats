#!/usr/bin/env bats
# Many libraries, copies of a binary, and budgets that bind.
# shellcheck disable=SC2016,SC2154 # Perl has dollars; background sets $pid

load common
load daemon
load spaces

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

start_with_metrics() {
	start_daemon --listen 127.0.0.1:0 "$@"
	url=$(grep -o 'http://[^ ]*' log)
}

metric() {
	curl -sf --noproxy '*' "${url}metrics?token=$(<store/web/token)" | awk -v name="flameagent_$1" '$1 == name { print $2 }'
}

start_compiler() {
	echo -e '#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }' >regex.cc
	background sh -c 'while g++ -O2 -S regex.cc; do :; done'
}

@test "a process with 300 libraries is walked in the kernel, and each has its own names" {
	local number
	build libraries
	cc -O2 -shared -fPIC -DHOP=in_100 -Wl,--build-id=none -o lib100.so "$WORKLOADS/libraries.c"
	for number in {101..399}; do
		sed "s/in_100/in_$number/g" lib100.so >"lib$number.so"
	done

	# With no room for copies, only the kernel side can complete a stack.
	FLAMEAGENT_TEST_LIMITS=copy-ring=4096 flameagent run -q -F 2999 -o out.folded libraries 1.5 ./lib*.so 2>log
	mostly out.folded '^libraries;_start;.*;main;in_...;in_...;in_...;in_...;in_...;in_...;in_...;in_...$' 50
	(($(grep -oE 'in_[0-9]{3}' out.folded | sort -u | wc -l) == 300))
}

# map_bytes_for PROGRAM...: what the kernel holds once each has been sampled in much of its code.
map_bytes_for() {
	local program pids=()
	for program in "$@"; do
		background "$program" -e 'while (1) { my %h = map { $_ => sprintf "%x", $_ } 1..999; join ",", sort keys %h }'
		pids+=("$pid")
	done
	await_cpu "$pid" 50
	start_with_metrics --pid "$(IFS=,; echo "${pids[*]}")" -F 997
	await_cpu "$pid" 300
	more_intervals 1
	bytes=$(metric table_bytes)
	stop_daemon
	kill "${pids[@]}"
}

@test "only the sampled parts of a table are loaded, and once for all copies of a binary" {
	need perl curl
	local number one
	for number in 1 2 3 4; do
		cp "$(command -v perl)" "perl$number"
	done
	map_bytes_for ./perl1
	one=$bytes
	((one > 10000 && one < 400000)) || fail "$one bytes"
	map_bytes_for ./perl{1..4}
	((bytes < 2 * one)) || fail "$bytes bytes for four, and $one for one"
}

@test "a copy keeps its names and stacks when the first one ends and is written over" {
	build_spaces first alpha_work
	build_spaces other omega_work -O0
	cp first second
	background ./first ready 600000 ready.1
	local first=$pid
	background ./second ready 600000 ready.2
	eventually test -e ready.1 -a -e ready.2
	kill -STOP "$pid"
	local second=$pid
	start_daemon --pid "$first,$second"
	eventually grep -qs '^first;.*alpha_work' store/latest.folded
	kill -CONT "$second"
	eventually grep -qs '^second;.*alpha_work' store/latest.folded
	kill "$first" && { wait "$first" || true; }
	cp other first
	more_intervals 6
	mostly store/latest.folded '^second;_start;.*main;alpha_work'
	stop_daemon
	stored
	absent stored.folded omega_work
}

@test "tables that do not fit cost no stack, and the log and /metrics say which option helps" {
	need g++ curl
	start_compiler
	start_with_metrics --pid "$pid" -F 499 --table-budget 200K
	eventually grep -q 'unwind tables need more than their 200.* KiB .*; raise --table-budget' log
	more_intervals 2
	(($(metric 'budget_binds_total{use="unwind_tables"}') > 1 && $(metric 'budget_bytes{use="unwind_tables"}') == 204800))
	stop_daemon
	[[ $(grep -c 'raise --table-budget' log) == 1 ]]
	stored
	within "$(share stored.folded '\[truncated\]')" 0 1
}

# cached_run: a daemon on perl with a cache of tables. Sets $hits.
cached_run() {
	rm -rf store
	start_with_metrics --pid "$perl" -F 997 "$@"
	eventually grep -qs '^perl;_start;.*;perl_run;' store/latest.folded
	hits=$(metric table_cache_hits_total)
	stop_daemon
	stored
	mostly stored.folded '^perl;_start;.*main;perl_run;' 99
}

@test "tables are cached for the next run, and a damaged or foreign cache is rebuilt" {
	need perl curl
	local file=cache/unwind-tables
	background perl -e 'while (1) { my %h = map { $_ => sprintf "%x", $_ } 1..999; join ",", sort keys %h }'
	perl=$pid
	await_cpu "$perl" 50
	cached_run --table-cache cache
	((hits == 0))
	CACHE_DIRECTORY=cache cached_run
	((hits > 0 && $(stat -c %s $file) <= 128 << 20))

	# One bit of each slot's first rule.
	perl -e 'open F, "+<", shift; for ($at = 36; sysseek(F, $at, 0) && sysread(F, $_, 1); $at += 32768) {
		sysseek F, $at, 0; syswrite F, $_ ^ "\x08" }' $file
	cached_run --table-cache cache
	((hits == 0))

	chown nobody $file
	cached_run --table-cache cache
	[[ $hits == 0 && -O $file ]]

	mkdir other && cp "$FLAMEAGENT" other/flameagent
	PATH=$PWD/other:$PATH cached_run --table-cache cache
	((hits == 0))

	echo precious >victim
	ln -sf ../victim $file
	cached_run --table-cache cache
	[[ $(<victim) == precious && ! -L $file ]]
}

@test "past --max-memory stacks are thinned, shares and totals stay, and the log says so once" {
	need curl
	local number taken
	build libraries
	cc -O2 -shared -fPIC -DHOP=in_10 -Wl,--build-id=none -o lib10.so "$WORKLOADS/libraries.c"
	for number in {11..99}; do
		sed "s/in_10/in_$number/g" lib10.so >"lib$number.so"
	done
	flameagent run -F 9999 --max-memory 8M -o out.folded libraries 3 ./lib??.so 2>log
	[[ $(grep -c 'stacks of one profile need more than their 3.0* MiB .*; raise --max-memory' log) == 1 ]]
	grep -q 'thinned below [0-9]* samples' log
	taken=$(awk '{ sum += $NF } END { print sum }' out.folded)
	within "$taken" 24000 36000
	(($(wc -l <out.folded) < taken / 3))

	# Half of the libraries are the leaf half of the time.
	within "$(share out.folded 'in_[0-9][02468]$')" 42 56
}
