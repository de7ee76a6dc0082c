#!/usr/bin/env bats
# The numbers that the BPF sampler gives: depths, shares, counts, and what it had to drop.
# Runs alone, since it measures.
# shellcheck disable=SC2154

load common

setup_file() {
	build deep -fno-omit-frame-pointer
	build split
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

# exact_share FILE DEPTH: the percentage of samples in `spin` with just that many frames above it.
exact_share() {
	awk -v depth="$2" '/;spin[; ]/ { all += $NF; count = $NF
		if (/;main;descend/ && !/truncated/ && gsub(/;descend/, "") == depth) exact += count }
		END { print all ? 100 * exact / all : 0 }' "$1"
}

assert_split() {
	within "$(share "$1" ';sixty')" 57 63
	within "$(share "$1" ';thirty')" 27 33
	within "$(share "$1" ';ten')" 7 13
}

# The number before these words in the closing line.
figure() {
	grep -oE "[0-9,]+ $1" <<<"$stderr" | tr -dc 0-9
}

# With these limits, one second at 997 Hz is still all accounted for.
overflow() {
	FLAMEAGENT_TEST_LIMITS=$1 run -0 --separate-stderr flameagent run -o out.folded "${@:2}"
	near $(($(total out.folded) + $(figure lost))) 1000 8
}

@test "stacks have their exact depth at 100, 1,000 and 10,000 frames" {
	for depth in 100 1000 10000; do
		flameagent run -o out.folded deep "$depth" 0.5
		within "$(exact_share out.folded "$depth")" 99 100
		within "$(share out.folded ';spin')" 97 100
	done
}

@test "the deepest stack allowed arrives whole" {
	flameagent run --max-depth 65536 -F 199 -o out.folded deep 65000 1.5
	within "$(exact_share out.folded 65000)" 90 100
}

@test "a stack past --max-depth keeps its leaf and is marked truncated" {
	run -0 --separate-stderr flameagent run --max-depth 50 -o out.folded deep 100 0.3
	within "$(share out.folded '^deep;\[truncated\];descend')" 97 100
	[[ $(awk -F';' '/;spin [0-9]+$/ { print NF }' out.folded) == 52 ]]
	[[ $stderr =~ \ [0-2]\.[0-9]%\ complete ]]
}

@test "a 60/30/10 split is found in one thread, across threads and across children" {
	for how in calls threads children; do
		flameagent run -o out.folded split "$how" 1
		assert_split out.folded
		near "$(total out.folded)" 997 5
	done
}

@test "-F and -c set the rate" {
	flameagent run -F 4999 -o out.folded deep 5 0.5
	near "$(total out.folded)" 2500 5
	flameagent run -c 500000 -o out.folded deep 5 0.5
	near "$(total out.folded)" 1000 5
}

@test "kernel frames stand above the user frames" {
	flameagent run -o out.folded dd if=/dev/zero of=/dev/null bs=1M count=8000
	within "$(share out.folded '^dd;.*;(__libc_|__GI___libc_|__)?read;[^;]*_\[k\];.*vfs_read_\[k\]')" 80 100
	[[ $(total out.folded '_\[k\];.*[^]];') == 0 ]]
}

@test "another event counts that event" {
	local touch='b = bytearray(80 << 20); b[::4096] = b"x" * 20480'
	flameagent run -e page-faults -c 1 -o each.folded python3 -c "import ctypes; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0); $touch"
	within "$(total each.folded)" 20480 60000
	run -0 --separate-stderr flameagent run -e page-faults -o rate.folded python3 -c "$touch"
	[[ $stderr == *" page-faults in "* ]]
}

@test "--group-by chooses the root" {
	flameagent run -o out.pb.gz -o thread.folded --group-by thread split threads 0.5
	within "$(share thread.folded '^first_part;.*sixty')" 55 65
	flameagent convert --group-by none -o none.folded out.pb.gz
	[[ $(share none.folded '^(split|first_part)') == 0 ]]
}

@test "processes that are not the target stay out" {
	background split calls 20
	flameagent run -o out.folded deep 5 0.3
	[[ $(share out.folded '^deep;') == 100 ]]
}

@test "10,000 frames at 4,999 Hz skip ticks, keep their weight and say so" {
	run -0 --separate-stderr flameagent run -F 4999 -o out.folded deep 10000 1
	(($(figure "ticks skipped and reweighted") > 2500))
	near "$(total out.folded)" 4999 8
}

@test "a full count map is counted in the closing line" {
	overflow counts=1 split threads 1
	[[ $stderr =~ count\ map\ full:\ [1-9] ]]
}

@test "a full stack ring is counted in the closing line" {
	overflow stack-ring=4096 deep 1000 1
	[[ $stderr =~ stack\ ring\ full:\ [1-9] ]]
}

@test "a full copy ring truncates the first samples, and says so" {
	overflow copy-ring=4096 deep 1000 1
	(($(figure "truncated for lack of room") > 0))
	within "$(exact_share out.folded 1000)" 50 100
}

@test "a full map of targets is counted in the closing line" {
	FLAMEAGENT_TEST_LIMITS=targets=1 run -0 --separate-stderr \
		flameagent run -o out.folded split children 0.1
	[[ $(figure "processes not followed") == 3 ]]
}

@test "lost side-band records are counted, and the names stay right" {
	# shellcheck disable=SC2016
	FLAMEAGENT_TEST_LIMITS=side-band=4096 run -0 --separate-stderr flameagent run -o out.folded \
		sh -c 'kill -STOP $PPID; for i in $(seq 50); do /bin/true; done; kill -CONT $PPID
		       sleep 0.2; deep 10 0.5'
	(($(figure "mapping records? lost") > 0))
	within "$(exact_share out.folded 10)" 99 100
}

@test "full maps of layouts, rules and tables cost no stack" {
	FLAMEAGENT_TEST_LIMITS=layouts=1 flameagent run -o out.folded split children 0.5
	within "$(share out.folded ';main;')" 98 100
	FLAMEAGENT_TEST_LIMITS=rules=2 flameagent run -o out.folded deep 100 0.3
	within "$(exact_share out.folded 100)" 99 100
	for budget in 4K 240K; do
		flameagent run --table-budget "$budget" -o out.folded sh -c 'deep 100 0.2; split calls 0.2; deep 100 0.2'
		within "$(exact_share out.folded 100)" 99 100
	done
}

# The interrupts by which the kernel wakes a reader of perf's rings, on CPU 0.
work_interrupts() {
	awk '$1 == "IWI:" { print $2 }' /proc/interrupts
}

@test "a program that flips its pages' protection is not interrupted for each flip, target or not" {
	background sleep 600
	background flameagent attach -o idle.folded "$pid"
	eventually is_sampling "$pid"
	build moves
	local before
	before=$(work_interrupts)
	taskset -c 0 moves flip 0
	flameagent run -q -F 99 -o out.folded taskset -c 0 moves flip 0.1
	(($(work_interrupts) - before < 10000)) # 60,000 with one for each
}
