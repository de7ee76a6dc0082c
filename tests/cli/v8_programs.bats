#!/usr/bin/env bats
# Real programs on node, beside V8's own profile of the same run.
# Runs alone: it compares shares.
# shellcheck disable=SC2154

load common
load v8

PROGRAMS=$WORKLOADS/v8/programs.js

# When the target has ended: sets $gap and $gap_as_v8_sees.
compare() {
	local named
	wait "$target"
	wait "$agent" || fail "$(cat log)"
	flameagent convert -q -o theirs.folded own.cpuprofile
	read -r named gap gap_as_v8_sees < <(python3 "$BATS_TEST_DIRNAME/v8_shares.py" out.folded theirs.folded "$("$node" -v)")
	echo "$named% named, $gap points apart, $gap_as_v8_sees as V8 sees it"
	within "$named" 99 100
}

# start_program HZ ARGUMENT...
# V8 samples by the wall clock, so the two agree only while nothing preempts the program.
start_program() {
	renice -n -20 $BASHPID >/dev/null
	start "$node" --cpu-prof --cpu-prof-name=own.cpuprofile --cpu-prof-interval=$((1000000 / $1)) "$PROGRAMS" "${@:2}"
	watch -F "$1"
}

check_compiler() {
	start_program 997 compile 1
	touch go
	compare
	within "$gap" 0 3
}

@test "the TypeScript compiler's functions are named, with the shares of --cpu-prof" {
	[[ -d $ROOT/node_modules/typescript ]] || skip "needs npm ci"
	on_each_node check_compiler
}

check_server() {
	local first last
	read -r first last < <(python3 -c 'import os; cpus = os.sched_getaffinity(0); print(min(cpus), max(cpus))')
	start_program 2999 serve
	taskset -pc "$first" "$target" >/dev/null
	background taskset -c "$last" chrt --batch 0 "$node" "$PROGRAMS" load Infinity

	# 8,000 samples a side give the largest shares' difference a standard deviation of 0.7 points.
	# On a busy machine V8, which samples by the wall clock, also gives the write up to 5 points more.
	await_cpu "$target" 4000
	kill "$pid"
	"$node" "$PROGRAMS" load 0 >/dev/null
	compare
	within "$gap_as_v8_sees" 0 9
}

@test "an HTTP server's functions are named, with the shares of --cpu-prof but for its known errors" {
	on_each_node check_server
}

check_known() {
	start "$node" "$PROGRAMS" known 400
	watch
	touch go
	wait "$agent" || fail "$(cat log)"
	grep ';spends ' out.folded >work.folded
	within "$(share work.folded ';compares [^;]*;Builtins_String')" 44 53
	within "$(share work.folded ';repeats [^;]*;mixes ')" 46 53
}

@test "a builtin without a frame counts towards its caller, and an inlined leaf towards itself" {
	on_each_node check_known
}
