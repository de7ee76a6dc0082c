#!/usr/bin/env bats
# --off-cpu: where threads block, against what the workload measured itself.
# Runs alone, since it measures.
# shellcheck disable=SC2154

load common

setup_file() {
	build waits
	build deep
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

# assert_as_measured FUNCTION REST: within 5% of the workload's own figure.
assert_as_measured() {
	near "$(total out.folded "^waits;_start;.*;main;.*$1;$2")" \
		"$(awk -v name="$1" '$1 == name { print $2 }' measured)" 5
}

# start_sleeper MILLISECONDS
start_sleeper() {
	background waits known "$1"
	eventually grep -q nanosleep "/proc/$pid/stack"
}

@test "sleeps, a contended mutex and a blocking read are each measured within 5%" {
	flameagent run --off-cpu -o out.folded -o out.svg waits known 400 >measured
	assert_as_measured sleeper '.*nanosleep.*_\[k\]'
	assert_as_measured locker '.*mutex_lock.*futex.*_\[k\]'
	assert_as_measured reader '.*pipe_read_\[k\]'
	[[ $(total out.folded 'bpf_|truncated') == 0 ]]
	grep -q microseconds out.svg
}

@test "time on the CPU, or waiting for it after preemption, is not a wait" {
	background taskset -c 0 deep 1 20
	flameagent run --off-cpu -o out.folded taskset -c 0 \
		sh -c '/usr/bin/time -f %c -o preemptions deep 5 0.3; sleep 0.1'
	(($(<preemptions) > 0 && $(total out.folded '^sleep;.*nanosleep') >= 99000))
	[[ $(total out.folded ';spin') == 0 ]]
}

@test "--min-block drops the brief waits" {
	flameagent run --off-cpu --min-block 90ms -o out.folded waits brief 200 >measured
	assert_as_measured sleeper ''
	# Its 200 waits add up to 30 ms. On a busy machine, one of them can last long enough to be kept.
	dozed=$(total out.folded dozer)
	((dozed == 0 || dozed >= 90000))
}

# The workload cannot time waits as brief as these: its CPU clock starts at each wake-up, before the switch.
@test "past the rate, stacks are sampled, time is kept, and it says so" {
	need perf
	run -0 --separate-stderr flameagent run --off-cpu -o out.folded \
		perf record -q --no-bpf-event --no-buildid-cache -o perf.data -e dummy --switch-events waits brief 3000
	echo "$output" >measured
	[[ $stderr =~ [1-9][0-9,]*\ switches\ skipped\ and\ reweighted ]]
	assert_as_measured sleeper ''
	blocked=$(perf script -i perf.data --show-switch-events --ns -F time | awk '/SWITCH OUT/ { left = /preempt/ ? 0 : $1 }
		/SWITCH IN/ && left { seconds += $1 - left } END { printf "%.0f", seconds * 1e6 }')
	near "$(total out.folded '^waits;_start;.*;main;.*(dozer|sleeper);')" "$blocked" 2
}

@test "a thread that blocked before we attached, and never wakes, counts with its whole stack" {
	start_sleeper 300000
	timed flameagent attach --off-cpu -o out.folded "$pid" 1
	within "$(total out.folded '^waits;_start;.*;main;.*sleeper;.*nanosleep.*_\[k\]')" 950000 "$elapsed_us"
}

@test "a wait that spans intervals is counted once, a part in each" {
	start_sleeper 10500
	flameagent daemon --off-cpu --pid "$pid" --dir store --interval 1s -d 4s
	flameagent query --dir store --from -1h --off-cpu -o out.folded
	near "$(total out.folded ';main;.*sleeper;')" "$(awk -F '\t' '{ ns += $4 } END { printf "%.0f", ns / 1000 }' store/*/totals.index)" 10
	[[ $(total out.folded truncated) == 0 ]]

	# The first and the last interval can be too brief to hold anything.
	awk -F '\t' '$4 >= 9e8 { printf "%s %.0f\n", $1, $4 / 1000 }' store/*/totals.index >whole
	(($(wc -l <whole) >= 2))
	while read -r name duration_us; do
		flameagent convert -e off_cpu -o part.folded store/*/"$name.pb.gz"
		near "$(total part.folded sleeper)" "$duration_us" 50
	done <whole
}

@test "a full map of waits is counted in the closing line" {
	FLAMEAGENT_TEST_LIMITS=waits=1 run -0 flameagent run --off-cpu -o out.folded waits known 30
	[[ $output =~ map\ full:\ [1-9] ]]
}
