# What may be done only to a guest: whole-host profiles, CPU hotplug, clock steps and sysctls.
load ../cli/common
load ../cli/daemon

setup() {
	[[ $FLAMEAGENT_GUEST ]] || fail "run this through make test-vm"
	cd "$BATS_TEST_TMPDIR" || return
	cp "$(dirname "$FLAMEAGENT")"/workloads/{deep,strain} .
}

teardown() {
	stop_background
	echo 1 >/sys/devices/system/cpu/cpu1/online
}

# in_cgroup PATH COMMAND...: replaces this shell, so it is for `background`.
in_cgroup() {
	mkdir -p "/sys/fs/cgroup/$1"
	echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs" && exec "${@:2}"
}

@test "attach --all sees every process, and not the idle CPU" {
	cp deep other
	background ./deep 200 100
	background setpriv --reuid 1234 ./other 200 100
	flameagent attach --all --engine bpf -d 4 -o all.folded
	within "$(share all.folded '^deep;.*;main;descend.*;spin')" 20 70
	within "$(share all.folded '^other;.*;main;descend.*;spin')" 20 70
	stop_background
	flameagent attach --all --engine bpf -d 5 -o idle.folded || touch idle.folded
	within "$(total idle.folded)" 0 350
}

@test "--name takes only that name, also when it starts later" {
	cp deep wanted
	background ./deep 5 100
	start_daemon --name wanted
	./wanted 5 2
	stop_daemon
	stored
	within "$(share stored.folded '^wanted;')" 100 100
	within "$(total stored.folded)" 150 250
}

@test "units and containers are labelled on cgroup v1" {
	id=$(printf '%064x' 12345)
	mkdir v1
	mount -t cgroup -o none,name=systemd none v1
	for path in system.slice/shop.service "docker/$id"; do
		mkdir -p "v1/$path"
		background ./deep 5 300
		echo "$!" >"v1/$path/cgroup.procs"
	done
	umount v1
	flameagent attach --name deep --group-by unit -d 2 -o units.folded -o all.pb.gz
	within "$(share units.folded '^shop.service;')" 20 80
	flameagent convert all.pb.gz --group-by container -o containers.folded
	within "$(share containers.folded "^${id:0:12}")" 20 80
}

@test "the daemon labels units and containers, and --cgroup keeps to one" {
	id=$(printf '%064x' 12345)
	background in_cgroup system.slice/shop.service ./deep 5 300
	background in_cgroup "system.slice/docker-$id.scope" ./deep 5 300
	start_daemon
	more_intervals 2
	stop_daemon
	accounts_balance
	stored --where process=deep --group-by unit,container
	within "$(share stored.folded '^shop.service;')" 35 65
	within "$(share stored.folded "^docker-[^;]*;${id:0:12}")" 35 65

	flameagent attach --cgroup /system.slice/shop.service --group-by cgroup -d 2 -o one.folded
	within "$(share one.folded '^/system.slice/shop.service;')" 100 100
}

@test "a CPU that comes online, goes and comes back is sampled each time" {
	cp deep first && cp deep second
	echo 0 >/sys/devices/system/cpu/cpu1/online
	start_daemon
	for program in first second; do
		echo 1 >/sys/devices/system/cpu/cpu1/online
		more_intervals 3
		taskset -c 1 "./$program" 5 2
		echo 0 >/sys/devices/system/cpu/cpu1/online
		more_intervals 1
	done
	stop_daemon
	accounts_balance
	within "$(total stored.folded '^first;.*;spin')" 150 250
	within "$(total stored.folded '^second;.*;spin')" 150 250
}

# bash counts $SECONDS by the wall clock, so each step comes between two waits.
@test "steps of the clock lose no sample and stretch no interval" {
	background ./deep 5 100
	start_daemon
	for step in '-3 seconds' '+2 days' '-3 days'; do
		more_intervals 3
		date -s "$step"
	done
	more_intervals 2
	stop_daemon
	accounts_balance
	flameagent query --dir store --list | awk 'NR > 1 { print $3 }' | sort -n >lengths
	(($(wc -l <lengths) == $(interval_lines)))
	within "$(tail -n 1 lengths)" 1 300
}

@test "a fork storm on the whole host is accounted for" {
	start_daemon
	./strain forks 1000
	stop_daemon
	accounts_balance
	(($(total stored.folded '^strain;') > 0))
}

@test "at Debian's perf_event_paranoid of 3, a user is told what it takes" {
	(($(</proc/sys/kernel/perf_event_paranoid) == 3))
	refuses 1 'sudo|root' setpriv --reuid 1234 "$FLAMEAGENT" daemon --dir /tmp/store-of-1234
}

@test "a user's stacks are whole on a host whose clock is behind its files" {
	local now
	now=$(date +%s)
	mkdir -m 777 /tmp/behind
	cp deep "$FLAMEAGENT" /tmp/behind
	cd /tmp/behind
	sysctl -q kernel.perf_event_paranoid=2
	date -s 2020-01-01
	run setpriv --reuid 1234 ./flameagent run -F 99 -o out.folded ./deep 5 2
	date -s "@$now"
	sysctl -q kernel.perf_event_paranoid=3
	grep ';spin' out.folded >spin.folded
	within "$(share spin.folded ';__libc_start_main;.*;main;descend;')" 95 100
}
