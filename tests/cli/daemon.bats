#!/usr/bin/env bats
# Only our own workloads are sampled here. tests/vm has the whole host and the service.
# shellcheck disable=SC2016,SC2154

load common
load daemon

setup_file() {
	build deep
	build strain
	build nibble
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background
	umount -q "$BATS_TEST_TMPDIR/store" || true
}

# profile COMMAND [OPTION...]: the daemon, on a shell command from its start to its end.
profile() {
	mkfifo go
	background sh -c "read -r _ <go; $1"
	start_daemon --pid "$pid" "${@:2}"
	echo >go
	wait "$daemon" || fail "$(cat log)"
}

# watch_nibble [OPTION...]: the daemon, on a light load with no end.
watch_nibble() {
	background nibble
	target=$pid
	start_daemon --pid "$target" -F 499 "$@"
}

@test "the intervals of a steady load leave no gap, and add up to CPU time times the rate" {
	profile 'exec deep 20 4' -F 997
	accounts_balance
	near "$(total stored.folded)" $((4 * 997)) 3
	cat store/*/*.folded >derived.folded
	(($(total derived.folded) == $(total stored.folded)))
	awk -F '\t' '{ second = substr($3, 1, 10); ns = substr($3, 11) + 0 }
		NR > 1 && (second - last_second) * 1e9 + ns != last_end { exit 1 }
		NR > 1 && ns == 0 { aligned++ }
		{ last_second = second; last_end = ns + $4 }
		END { if (aligned < 2) exit 1 }' store/*/totals.index
}

@test "each interval has three private files and a line, and latest is the last" {
	watch_nibble
	more_intervals 2
	stop_daemon
	for ending in pb.gz folded svg; do
		files=(store/????-??-??/??????."$ending")
		((${#files[@]} == $(interval_lines)))
		cmp "${files[-1]}" "store/latest.$ending"
	done
	[[ -z $(find store -perm /o=rwx) ]]
	grep -qE 'Z: [0-9]+ samples in .*% complete, .* 0 lost; cost [0-9.]+% of all CPUs, .* MiB' log
}

@test "SIGTERM stores the part interval, with every label" {
	watch_nibble --interval 1d
	await_cpu "$target" 100
	stop_daemon
	stored --group-by host,process,pid,thread --where "pid=$target"
	(($(total stored.folded "^$(uname -n);nibble;$target;nibble;.*main;nibble;chew") > 0))
	stored --group-by cgroup
	grep -q '^/' stored.folded
}

@test "after kill -9 every file opens, and a restart carries on" {
	watch_nibble
	for delay in 0 0.01 0.4; do
		more_intervals 1
		sleep "$delay"
		kill -KILL "$daemon"
		wait "$daemon" || true
		cat log >>all-logs
		start_daemon --pid "$target" -F 499
	done
	stop_daemon
	gzip -t store/*/*.pb.gz store/latest.pb.gz
	xmllint --noout store/*/*.svg store/latest.svg
	run -0 --separate-stderr flameagent query -q --dir store --list
	[[ -z $stderr ]]
	((${#lines[@]} - 1 >= $(cat all-logs log | grep -c '; cost ')))
}

# breaks_and_mends BREAK MEND REASON
breaks_and_mends() {
	mkdir store
	mount -t tmpfs -o size=4m none store
	watch_nibble
	more_intervals 1
	eventually eval "$1"
	eventually grep -q 'held in memory' log
	more_intervals 1
	eval "$2"
	eventually grep -q 'being written again; 0 intervals lost' log
	stop_daemon
	[[ $(grep -c warning log) == 1 && $(grep warning log) == *"$3"* ]]
	accounts_balance
	grep -q ', 0 lost$' log
}

@test "on a full disk it says so once, keeps sampling and recovers" {
	breaks_and_mends '! cat /dev/zero >store/ballast' 'rm store/ballast' 'No space left'
}

@test "on a read-only disk it says so once, keeps sampling and recovers" {
	breaks_and_mends 'mount -o remount,ro store' 'mount -o remount,rw store' 'Read-only'
}

@test "stopping with intervals unwritten is a failure that counts them" {
	mkdir store
	mount -t tmpfs -o size=4k none store
	background nibble
	run -1 flameagent daemon --dir store --pid "$pid" -F 499 -d 1
	[[ ${lines[-1]} =~ 'could not be written: '([0-9]+)' samples taken, 0 stored in 0 intervals, '([0-9]+)' lost' ]]
	((BASH_REMATCH[1] == BASH_REMATCH[2]))
}

@test "a fork storm is accounted for" {
	profile 'strain forks 2000 & strain forks 2000; wait' -F 997
	accounts_balance
	(($(total stored.folded ';work') > 0))
}

@test "100,000 distinct stacks are accounted for" {
	profile 'strain stacks 3 & strain stacks 3; wait' -F 20000 --interval 1d
	accounts_balance
	(($(wc -l <stored.folded) > 10000))
}

@test "retention works while it runs" {
	watch_nibble --retain 2s
	more_intervals 5
	stop_daemon
	files=(store/*/*.pb.gz)
	within "${#files[@]}" 1 4
}

@test "--off-cpu stores blocked time beside CPU time" {
	watch_nibble --off-cpu
	more_intervals 2
	stop_daemon
	accounts_balance
	(($(total stored.folded chew) > 0))
	stored --off-cpu
	(($(total stored.folded 'nibble;.*sleep') > 100000))
}

@test "a profile taken over HTTP stays in the store too" {
	need curl
	(umask 077 && echo 0123456789abcdef0123456789abcdef >token)
	get() {
		curl -sS -H "Authorization: Bearer $(<token)" "$url/$1"
	}
	watch_nibble --listen 127.0.0.1:0 --token-file token
	eventually grep -q 'serving http' log
	url=$(grep -o 'http://[0-9.:]*' log)
	background get 'debug/pprof/profile?seconds=300' >unfinished
	waiting=$pid
	get 'debug/pprof/profile?seconds=1.5' | flameagent convert - -o next.folded
	(($(total next.folded chew) > 0))
	get metrics | grep -E '^flameagent_samples_stored_total [1-9]'
	stop_daemon
	accounts_balance
	wait "$waiting" || true
	[[ ! -s unfinished ]] || grep -q stopping unfinished
}

@test "systemd's socket hears that it is ready, alive and stopping" {
	background python3 -u -c '
import socket
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind("notify")
while True:
    print(listener.recv(4096).decode())' >heard
	eventually test -S notify
	NOTIFY_SOCKET=$PWD/notify WATCHDOG_USEC=400000 watch_nibble
	more_intervals 2
	stop_daemon
	eventually grep -qx STOPPING=1 heard
	[[ $(head -n 1 heard) == READY=1 && $(grep -cx WATCHDOG=1 heard) -ge 2 ]]
	grep -q '^STATUS=.* lost; cost' heard
}

@test "what cannot work is refused at the start, in one line" {
	watch_nibble
	refuses 1 'another daemon is already writing to store' flameagent daemon --dir store --pid "$target"
	mkdir newer && echo 'flameagent store 3' >newer/FORMAT
	refuses 1 'version 3, newer' flameagent daemon --dir newer --pid "$target"
	refuses 1 'log/below: Not a directory; .*--dir' flameagent daemon --dir log/below --pid "$target"
	refuses 1 4194303 flameagent daemon --dir other --pid 4194303
	refuses 2 "--interval: '10ms' is not from 1s to 1d" flameagent daemon --pid "$target" --interval 10ms
	refuses 2 "unexpected '12'" flameagent daemon --pid "$target" 12
}
