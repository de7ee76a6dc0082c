#!/usr/bin/env bats
# Real programs on node, beside V8's own profile of the same run.
# Runs alone: it compares shares.
# shellcheck disable=SC2154

load common
load v8

PROGRAMS=$WORKLOADS/v8/programs.js

# agrees POINTS: when the target has ended.
agrees() {
	local named gap
	wait "$target"
	wait "$agent" || fail "$(cat log)"
	flameagent convert -q -o theirs.folded own.cpuprofile
	read -r named gap < <(python3 "$BATS_TEST_DIRNAME/v8_shares.py" out.folded theirs.folded)
	echo "$named% named, $gap points apart"
	within "$named" 99 100
	within "$gap" 0 "$1"
}

# V8 samples by the wall clock, so the two agree only while nothing preempts the program.
start_program() {
	renice -n -20 $BASHPID >/dev/null
	start "$node" --cpu-prof --cpu-prof-name=own.cpuprofile "$PROGRAMS" "$@"
	watch
}

check_compiler() {
	start_program compile 1
	touch go
	agrees 3
}

@test "the TypeScript compiler's functions are named, with the shares of --cpu-prof" {
	[[ -d $ROOT/node_modules/typescript ]] || skip "needs npm ci"
	on_each_node check_compiler
}

check_server() {
	start_program serve
	# Long enough that the first samples, from before V8's walker is loaded, weigh little.
	"$node" "$PROGRAMS" load 80000
	# The client preempts it at its writes, which V8 then counts. The benchmark keeps them apart.
	agrees 25
}

@test "an HTTP server's functions are named, and are those of --cpu-prof" {
	on_each_node check_server
}
