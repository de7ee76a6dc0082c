#!/usr/bin/env bats
# --off-cpu: where threads block, against what the workload measured itself.
# shellcheck disable=SC2154

load common

setup_file() {
	need_root
	build waits
	build deep
}

# assert_as_measured FUNCTION REST: within 5% of the workload's own figure.
assert_as_measured() {
	near "$(total out.folded "^waits;_start;.*;main;.*$1;$2")" \
		"$(awk -v name="$1" '$1 == name { print $2 }' measured)" 5
}

is_asleep() {
	[[ $(ps -o stat=,comm= -p "$1") =~ ^S.*\ $2$ ]]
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
	flameagent run --off-cpu -o out.folded taskset -c 0 deep 5 0.3
	[[ $(total out.folded ';spin') == 0 ]]
}

@test "--min-block drops the brief waits" {
	flameagent run --off-cpu --min-block 90ms -o out.folded waits brief 200 >measured
	assert_as_measured sleeper ''
	[[ $(total out.folded dozer) == 0 ]]
}

@test "past the rate, stacks are sampled, time is kept, and it says so" {
	run -0 --separate-stderr flameagent run --off-cpu -o out.folded waits brief 3000
	echo "$output" >measured
	[[ $stderr =~ [1-9][0-9,]*\ switches\ skipped\ and\ reweighted ]]
	assert_as_measured dozer ''
	assert_as_measured sleeper ''
}

@test "a thread that blocked before we attached, and never wakes, counts with its whole stack" {
	background waits known 100000
	eventually is_asleep "$pid" waits
	sleep 0.2
	flameagent attach --off-cpu -o out.folded "$pid" 1
	within "$(total out.folded '^waits;_start;.*;main;.*sleeper;.*nanosleep.*_\[k\]')" 950000 1300000
}

@test "a wait that spans intervals is counted once, a part in each" {
	background waits known 7500
	eventually is_asleep "$pid" waits
	flameagent daemon --off-cpu --pid "$pid" --dir store --interval 1s -d 4s
	flameagent query --dir store --from -1h --off-cpu -o out.folded
	within "$(total out.folded ';main;.*sleeper;')" 3800000 4600000
	[[ $(total out.folded truncated) == 0 ]]
	for interval in store/*/*.pb.gz; do
		flameagent convert -e off_cpu -o part.folded "$interval" || continue
		within "$(total part.folded sleeper)" 0 1600000
	done
}

@test "a full map of waits is counted in the closing line" {
	FLAMEAGENT_TEST_LIMITS=waits=1 run -0 flameagent run --off-cpu -o out.folded waits known 30
	[[ $output =~ map\ full:\ [1-9] ]]
}
