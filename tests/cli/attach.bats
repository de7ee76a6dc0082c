#!/usr/bin/env bats
# `attach` to processes that the test started. The whole host is tested in a guest.
# shellcheck disable=SC2016,SC2154

load common

setup_file() {
	build deep
	build split
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background
	[[ -z ${cgroup:-} ]] || eventually rmdir "$cgroup/app.service" "$cgroup"
}

is_running() {
	[[ $(ps -o comm= -p "$1") == "$2" ]]
}

start_deep() {
	background deep 200 60
	eventually is_running "$pid" deep
}

@test "it samples for the time given, and the target runs on unharmed" {
	start_deep
	run -0 --separate-stderr flameagent attach "$pid" 0.5 -F 997 -o -
	echo "$output" >out.folded
	within "$(share out.folded '^deep;_start;.*;main;descend.*;spin')" 97 100
	[[ $stderr =~ samples\ in\ ([5-9][0-9][0-9]\ ms|[1-9]\.[0-9]\ s) ]]
	[[ $(ps -o stat= -p "$pid") == R* ]]
	grep -q '^TracerPid:.0' "/proc/$pid/status"
}

@test "it ends when all of several pids have exited, and samples at 99 Hz" {
	mkfifo go
	exec 7<>go
	background sh -c 'read -r _ <go; exec deep 5 0.5'
	local first=$pid
	background sh -c 'read -r _ <go; exec split threads 1.5'
	background flameagent attach "$first,$pid" -o out.folded
	eventually is_sampling "$pid"
	printf '\n\n' >&7
	wait "$pid"
	# On a shared CPU so slow a timer hits at random: these are five standard deviations, of √n.
	within "$(total out.folded)" 128 268
	within "$(total out.folded '^deep;')" 14 85
}

@test "it takes in descendants that exist already" {
	background sh -c 'deep 5 60 & echo $! >child; wait'
	eventually test -s child
	eventually is_running "$(<child)" deep
	flameagent attach "$pid" 0.5 -F 997 -o out.folded
	kill "$(<child)"
	within "$(share out.folded '^deep;.*spin')" 95 100
}

@test "SIGINT, SIGTERM and SIGHUP end it with a profile" {
	start_deep
	local target=$pid
	for signal in INT TERM HUP; do
		background flameagent attach "$target" -F 997 -o "$signal.folded"
		eventually is_sampling "$pid"
		await_cpu "$target" 100
		kill "-$signal" "$pid"
		wait "$pid"
		(($(total "$signal.folded" spin) > 0))
	done
}

@test "a terminal shows progress, and Ctrl-C finishes" {
	start_deep
	run -0 python3 "$WORKLOADS/terminal.py" "deep: 1." flameagent attach "$pid" -o out.folded
	[[ $output == *"samples; Ctrl-C to finish"*"wrote out.folded"* ]]
}

@test "--name finds processes that start later, by a name of any length" {
	local name=kiln-$$-with-a-long-name
	cp "$(command -v deep)" "$name"
	background split calls 20
	background flameagent attach --name "$name" -d 60 -F 997 -o out.folded
	eventually is_sampling "$pid"
	"./$name" 5 0.3
	kill -TERM "$pid"
	wait "$pid"
	near "$(total out.folded)" 300 10
	within "$(share out.folded ';main;descend')" 97 100
}

@test "--cgroup takes in the groups below it, and labels samples with cgroup and unit" {
	new_cgroup "flameagent-test-$$"
	mkdir "$cgroup/app.service"
	background split calls 20
	background sh -c 'echo $$ >"$1/cgroup.procs"; exec deep 5 60' - "$cgroup/app.service"
	eventually is_running "$pid" deep
	for path in "$cgroup" "/${cgroup##*/}"; do
		flameagent attach --cgroup "$path" -d 0.4 -F 997 --group-by cgroup,unit,process -o out.folded
		[[ $(share out.folded "^/${cgroup##*/}/app.service;app.service;deep;") == 100 ]]
	done
}

@test "an idle target is a failure that says why, and writes nothing" {
	background sleep 60
	eventually is_asleep "$pid" sleep
	refuses 1 'no samples: sleep used too little CPU.*--off-cpu' flameagent attach "$pid" 0.2 -o out.svg
	[[ ! -e out.svg ]]
}

@test "a target that is not there gives one line" {
	refuses 1 'no such process: 4194305' flameagent attach 4194305
	refuses 1 'no process is named' flameagent attach --name "none-$$"
	refuses 1 'no such cgroup: /none' flameagent attach --cgroup /none -d 1
	refuses 2 "'nginx' is not a process id; for a name, use --name" flameagent attach nginx
	refuses 2 'give a pid' flameagent attach
	refuses 2 'only one of' flameagent attach --name a --cgroup b
	refuses 2 "'-1'|unknown option -1" flameagent attach 4194305 -1
}

@test "under nohup a hang-up does not end it" {
	start_deep
	background nohup flameagent attach "$pid" 2 -o out.folded 2>log
	eventually is_sampling "$pid"
	kill -HUP "$pid"
	wait "$pid"
	grep -E 'samples in [2-9]\.[0-9] s' log
}

@test "a process that is named twice is counted once" {
	mkfifo go
	exec 7<>go
	background sh -c 'read -r _ <go; exec deep 5 0.4'
	background flameagent attach --engine perf -F 997 "$pid,$pid" -o out.folded
	eventually is_sampling "$pid"
	echo >&7
	wait "$pid"
	near "$(total out.folded)" 400 10
}
