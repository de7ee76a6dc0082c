#!/usr/bin/env bats
# --wall, against the clocks that the workload's threads read themselves; and top and --no-idle.
# shellcheck disable=SC2030,SC2031,SC2154 # check_life sets variables

load common

setup_file() {
	build lives
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background
	[[ -z ${cgroup:-} ]] || eventually rmdir "$cgroup"
}

# record COMMAND...: into out.folded, less the waits of exits, which a thread cannot time. A tick in
# an exit stays, since it takes all that has run since the last one.
record() {
	flameagent run --wall --group-by tid -o all.folded "$@" >measured
	grep -vE ';do_exit_\[k\];.*\[(blocked|runnable)\]' all.folded >out.folded
}

# read_life NAME: sets what that thread measured. The scheduler counts CPU time from a wake-up, while
# a wait ends at the switch, which in a guest comes some 10 µs later. $early is the most that this adds.
read_life() {
	local waits
	read -r _ tid least most ran queued waits < <(grep "^$1 " measured)
	early=$((15 * waits))
}

# check_life NAME: its states add up to its lifetime. Sets them too.
check_life() {
	local all
	read_life "$1"
	all=$(total out.folded "^[a-z]*-$tid;")
	blocked=$(total out.folded "^[a-z]*-$tid;.*\\[blocked\\](;|$)")
	runnable=$(total out.folded "^[a-z]*-$tid;.*\\[runnable\\]$")
	running=$((all - blocked - runnable))
	echo "$1: $running running, $blocked blocked, $runnable runnable; $(grep "^$1 " measured)"
	within "$all" $((least * 98 / 100)) $((most * 102 / 100))
	((running >= ran - early - least / 50))
}

check_queued() {
	within "$runnable" $((queued - least / 50)) $((queued + early + most - least + least / 50))
}

# has_thread NAME [STATE]
has_thread() {
	ps -L -o stat=,comm= -p "$pid" | grep -q "^${2:-}.* $1$"
}

start_sleepers() {
	background lives sleep 60000
	eventually has_thread burster
	eventually has_thread sleeper S
	eventually has_thread lives S
}

@test "a running thread's time is its lifetime, under the function that ran" {
	record lives run 700
	check_life runner
	check_queued
	(($(total out.folded ';live;runner(;clock_gettime[^[]*)?$') >= ran * 8 / 10))
}

@test "a sleeper is blocked, and work in bursts far shorter than a tick still adds up" {
	record -F 99 lives sleep 1000
	check_life sleeper
	check_queued
	within "$(total out.folded ';sleeper;usleep;.*\[blocked\]$')" 980000 "$most"
	check_life burster
	check_queued
}

@test "four threads on one CPU are runnable for as long as the kernel says" {
	record taskset -c 0 lives crowd 1000
	for name in one two three four; do
		check_life $name
		check_queued
	done
	within "$(share out.folded ';runner;(.*;)?\[runnable\]$')" 30 80
}

# start_untraced_rival SCENE: as on a kernel that traces nothing while that process is on the CPU.
start_untraced_rival() {
	background taskset -c 0 lives "$1" 60000
	export FLAMEAGENT_TEST_LIMITS=untraced-pid=$pid
}

@test "a wait for a CPU whose end the kernel does not report is still runnable, and is counted" {
	start_untraced_rival run
	# Few ticks leave the scheduler's count of running time furthest behind.
	record -F 499 taskset -c 0 lives run 1000 2>said
	check_life runner
	check_queued
	grep -E ' waits? not fully traced' said
}

@test "a sleep whose wake-up the kernel does not report is still split from the wait for a CPU" {
	start_untraced_rival crowd
	record --wakers taskset -c 0 chrt --batch 0 lives sleep 1000
	check_life burster
	check_queued
	grep ';burster;usleep;.*;\[blocked\];\[woken by\];\[unknown\] ' out.folded
}

@test "off-CPU time keeps the waits whose end the kernel does not report" {
	start_untraced_rival crowd
	# Time in the queue may be a wait or not, so the bounds are only tight with little of it.
	flameagent run --off-cpu --group-by thread -o out.folded \
		nice -n -20 taskset -c 0 lives sleep 500 >measured 2>said
	read_life sleeper
	within "$(total out.folded '^sleeper;.*;usleep;')" 490000 "$most"
	read_life burster
	within "$(total out.folded '^burster;')" $((least - ran - queued - least / 50)) $((most - ran + early + least / 50))
	grep -E ' waits? not fully traced' said
}

@test "a thread that leaves the CPU unreported does not go on running" {
	start_untraced_rival sleep
	eventually has_thread burster
	read -r before _ < <(cat /proc/"$pid"/task/*/schedstat | sort -n | tail -n 1)
	flameagent attach --wall --group-by thread -o out.folded "$pid" 1
	read -r after _ < <(cat /proc/"$pid"/task/*/schedstat | sort -n | tail -n 1)
	grep '^burster;' out.folded >burster.folded
	within $(($(total burster.folded) - $(total burster.folded '\[(blocked|runnable)\]$'))) 1 $(((after - before) / 1000 + 100000))
	(($(total burster.folded '^burster;\[truncated\];\[blocked\]$') > 0))
}

@test "a thread that its cgroup throttles is runnable meanwhile" {
	local v1
	v1=$(awk '$3 == "cgroup" && $4 ~ /(^|,)cpu(,|$)/ { print $2; exit }' /proc/mounts)
	if [[ -w $v1 ]]; then
		mkdir "$v1/flameagent-wall-$$"
		cgroup=$v1/flameagent-wall-$$
		echo 4000 >"$cgroup/cpu.cfs_quota_us"
	else
		new_cgroup "flameagent-wall-$$"
		[[ -e $cgroup/cpu.max ]] || skip "needs the cpu controller"
		echo 4000 100000 >"$cgroup/cpu.max"
	fi
	# shellcheck disable=SC2016
	record sh -c 'echo $$ >"$0/cgroup.procs" && exec lives run 1000' "$cgroup"
	grep -q '^nr_throttled [1-9]' "$cgroup/cpu.stat"
	check_life runner
	((runnable >= least * 8 / 10))
}

@test "a thread that calls exec leaves no clock running under its old id" {
	timed flameagent run --wall -o out.folded lives exec 50
	(($(total out.folded '^sleep;.*\[blocked\]$') >= 290000))
	(($(total out.folded '\[running\]$') < 200000))
}

@test "attach counts the threads that it finds running, waiting for a CPU and blocked" {
	background taskset -c 0 lives crowd 60000
	eventually has_thread four
	timed flameagent attach --wall --group-by thread -o out.folded "$pid" 1
	for name in lives one two three four; do
		within "$(total out.folded "^$name;")" 980000 "$elapsed_us"
	done
}

@test "the daemon stores wall time once across intervals, and query and the index read it" {
	start_sleepers
	flameagent daemon --wall --wakers --pid "$pid" --dir store --interval 1s -d 3s
	flameagent query --dir store --from -1h --wall --group-by thread -o out.folded
	whole=$(total out.folded '^sleeper;.*;usleep;.*\[blocked\]$')
	near "$whole" "$(awk -F '\t' '{ ns += $4 } END { printf "%.0f", ns / 1000 }' store/*/totals.index)" 10
	near "$(total out.folded '^burster;')" "$whole" 2
	[[ $(total out.folded truncated) == 0 ]]
	[[ $(flameagent query --dir store --from -1h --wall --list | awk 'NR > 1 { sum += $(NF - 1) } END { print sum }') == "$(total out.folded)" ]]

	flameagent query --dir store --from -1h --wall --no-idle --group-by thread -o woke.folded
	[[ $(total woke.folded) == "$(total out.folded '^burster;')" ]]
	flameagent query --dir store --from -1h -o cpu.folded
	(($(total cpu.folded burster) > 0))
	refuses 1 'with --off-cpu' flameagent query --dir store --from -1h --off-cpu -o none.folded
}

@test "top gives a wait to its blocking call, in one row, whenever it began" {
	start_sleepers
	flameagent attach --off-cpu --wakers -o out.pb.gz -o out.folded "$pid" 0.5
	flameagent top -n 0 out.pb.gz >rows
	[[ $(awk '$5 == "usleep" { print $2 }' rows) == "$(total out.folded ';usleep;')" ]]
	run -1 grep -E 'schedule|woken' rows
	flameagent top --human-readable out.pb.gz | grep -E '% +[0-9.]+m?s +[0-9.]+% +[0-9.]+m?s  usleep$'

	flameagent convert --no-idle --group-by thread -o woke.folded out.pb.gz
	[[ $(cut -d ';' -f 1 woke.folded | sort -u) == burster ]]
	refuses 1 'no thread woke' flameagent top --no-idle --where thread=sleeper out.pb.gz
}

@test "top of folded wall time ends each wait before its state and its waker" {
	printf '%s\n' 'main;work 10' 'main;work;[runnable] 30' 'main;hash 20' \
		'main;read;vfs_read_[k];[blocked];[woken by];peer;write 40' >in.folded
	diff - <(flameagent top in.folded | awk 'NR > 3 { print $2, $4, $5 }') <<-'END'
		40 40 read
		30 30 [runnable]
		20 20 hash
		10 40 work
		0 100 main
	END
}

@test "a slice of wall time has each thread for as long as the slice lasts" {
	start_sleepers
	flameagent attach --wall -o out.pb.gz "$pid" 1
	flameagent convert --slice 0.2s..0.8s --group-by thread -o out.folded out.pb.gz
	near "$(total out.folded '^sleeper;')" 600000 2
	near "$(total out.folded '^burster;')" 600000 10
}

@test "running time is spread over the gap between rare ticks" {
	flameagent run --wall -F 1 -o out.pb.gz lives run 3000
	flameagent convert --slice 1.35s..1.65s --group-by thread -o out.folded out.pb.gz
	near "$(total out.folded '^runner;')" 300000 40
}

@test "options that contradict --wall or --wakers are refused" {
	refuses 2 'either --wall or --off-cpu' flameagent attach --wall --off-cpu $$ 1
	refuses 2 'min-block needs --off-cpu' flameagent attach --wall --min-block 1ms $$ 1
	refuses 2 '-e does not apply' flameagent attach --wall -e page-faults $$ 1
	refuses 2 'wakers needs --off-cpu or --wall' flameagent attach --wakers $$ 1
}
