#!/usr/bin/env bats
# The sampler on each kernel, at rates and tolerances that emulation can keep.
load ../cli/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$(dirname "$FLAMEAGENT")"/workloads/{deep,split} .
}

sample() {
	flameagent run --engine bpf -F 99 -o out.folded "$@"
}

# Under emulation, starting a program takes a good part of its time. This keeps the rest.
keep() {
	grep -E "$1" out.folded >kept.folded
}

@test "stacks without frame pointers have their exact depth" {
	for depth in 100 1000 10000; do
		sample ./deep "$depth" 3
		awk -F ';descend' -v depth="$depth" 'NF == depth + 1' out.folded >exact.folded
		near "$(total exact.folded '^deep;_start;.*;main;descend;.*;spin')" \
			"$(total out.folded ';spin')" 5
		within "$(share out.folded ';spin')" 50 100
	done
}

@test "a stack past --max-depth is marked truncated" {
	sample --max-depth 200 ./deep 1000 2
	keep ';spin'
	within "$(share kept.folded '^deep;\[truncated\];descend;.*;spin')" 100 100
}

@test "a 60/30/10 split is found across threads and across children" {
	for how in threads children; do
		sample ./split "$how" 5
		keep ';(sixty|thirty|ten)[; ]'
		within "$(share kept.folded ';sixty')" 50 70
		within "$(share kept.folded ';thirty')" 22 38
		within "$(share kept.folded ';ten')" 5 15
	done
}

@test "kernel frames stand above the user frames" {
	sample dd if=/dev/zero of=/dev/null bs=1M count=2000
	within "$(share out.folded '^dd;.*;read;.*;read_zero_\[k\]')" 20 100
}

@test "--off-cpu measures a sleep" {
	# Under emulation the waits of a program's start use up the time budget. A pause restores it.
	flameagent run --off-cpu -o out.folded perl -e 'select undef, undef, undef, 2; sleep 3'
	near "$(total out.folded '^perl;.*nanosleep.*_\[k\]')" 3000000 15
}

@test "Python functions are named" {
	sample /usr/bin/python3 -S -c '
import time
def churn():
    while time.process_time() < 6:
        sum(range(10000))
churn()'
	within "$(share out.folded '<module> .*;churn ')" 20 100
}

@test "the perf engine reaches main" {
	flameagent run --engine perf -F 99 -o out.folded ./deep 20 2
	keep ';spin'
	within "$(share kept.folded ';main;descend;.*;spin')" 95 100
}
