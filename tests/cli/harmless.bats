#!/usr/bin/env bats
# The agent is a guest: it must not hold on to a host's files, hang with them, or slow a bystander.
# shellcheck disable=SC2154 # background sets $pid, and start_daemon $daemon

load common
load daemon
load spaces

setup_file() {
	build_spaces "$BUILT/alpha" alpha_work
	build waits
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background
	! grep -q " $PWD/volume " /proc/self/mounts || umount -l -c "$PWD/volume"
}

mount_fuse() {
	export ASAN_OPTIONS=detect_leaks=0 # its check would wait for a thread that hangs on the mount
	mkdir volume
	background python3 "$ROOT/tests/servers/fuse_server.py" volume "$BUILT/alpha"
	server=$pid
	eventually test -e volume/program
}

start_work() {
	background "$1" ready 600000 "ready.$((++started))"
	eventually test -e "ready.$started"
}

# Into ./calls. A sanitized build cannot check for leaks under strace.
trace_events() {
	need strace
	ASAN_OPTIONS=detect_leaks=0 strace -f -v -e trace=perf_event_open -o calls \
		flameagent run -q -o out.folded "$BUILT/alpha" work 20
}

has_stored() {
	grep -qs "$1" store/latest.folded
}

@test "a dead mount costs only its own names, and the daemon still stores, answers and stops" {
	mount_fuse
	start_work volume/program
	local far=$pid
	start_work "$BUILT/alpha"
	local near=$pid

	kill -STOP "$server"
	start_daemon --pid "$near,$far"
	eventually has_stored '^alpha;.*alpha_work'
	eventually has_stored '^program;.*\[program\]'
	more_intervals 2
	[[ $(grep -c 'does not answer' log) == 1 ]]
	grep -q 'not named in time' log

	kill -CONT "$server"
	eventually has_stored '^program;_start;.*alpha_work'

	kill -STOP "$server"
	more_intervals 2
	stop_daemon
	accounts_balance 2>query.log
	grep -q 'no names from .*/volume/program: it does not answer' query.log
	kill -KILL "$server"
}

@test "naming that takes too long is cut off, and counted" {
	start_work "$BUILT/alpha"
	FLAMEAGENT_TEST_LIMITS=naming-ms=1 start_daemon --pid "$pid"
	eventually grep -q 'not named in time' log
	stop_daemon
	accounts_balance
}

@test "a volume can be unmounted long before the interval ends, and its program keeps its names" {
	mkdir volume && mount -t tmpfs none volume && cp "$BUILT/alpha" volume/leaving
	start_daemon --name leaving --interval 1d
	volume/leaving work 300
	eventually umount volume
	stop_daemon
	stored
	mostly stored.folded '^leaving;_start;.*;main;alpha_work'
}

@test "a bystander's files are not opened" {
	cp "$BUILT/alpha" bystander && cp "$BUILT/alpha" wanted
	start_daemon --name wanted
	start_work ./bystander
	start_work ./wanted
	eventually has_stored alpha_work
	grep -q "$PWD/wanted" "/proc/$daemon/maps"
	run -1 grep "$PWD/bystander" "/proc/$daemon/maps"
}

@test "a process that takes the target's name later has its names" {
	start_daemon --name latecomer
	background sh -c 'printf latecomer >/proc/$$/comm; while :; do :; done'
	eventually has_stored '^latecomer;.*__libc_start_main'
}

@test "with few descriptors allowed, hundreds of binaries are named and stored" {
	local i
	for i in {1..150}; do
		cp "$BUILT/alpha" "copy$i"
	done
	# shellcheck disable=SC2016
	(ulimit -n 64 && exec flameagent run -q -o out.folded sh -c 'for each in ./copy*; do $each work 8; done')
	(($(grep ';main;alpha_work' out.folded | cut -d';' -f1 | sort -u | wc -l) >= 120))
}

@test "no event of ours asks for build ids, which many kernels leak into others' recordings" {
	trace_events
	grep -q 'mmap2=1' calls
	run -1 grep 'build_id=1' calls
}

@test "the sampling events, which stay on in a flood, are offered no bystander's records" {
	trace_events
	grep CPU_CLOCK calls >sampling
	run -1 grep -E ' (mmap2?|comm|task)=1' sampling
}

@test "past a CPU's budget for walks, deep waits are truncated and their time is kept" {
	flameagent run -q --off-cpu -o out.folded waits deep 1500 >measured
	near "$(total out.folded '^waits;')" "$(awk '{ print $2 }' measured)" 25
	(($(total out.folded '^waits;\[truncated\];[^;]*nanosleep$') > 0))
	(($(total out.folded '^waits;_start;.*;dive;') > 0))
}

@test "a map that cannot be read to its end is counted" {
	FLAMEAGENT_TEST_LIMITS=scan-batch=1,counts=1024 run flameagent run -o out.folded "$BUILT/alpha" tree 500
	[[ $output =~ [1-9]\ failed\ reads\ of\ a\ BPF\ map ]]
}

@test "/healthz fails while the daemon cannot finish an interval" {
	need curl
	mkfifo log.pipe
	background sleep 600
	local target=$pid
	# Nobody reads its log after the start, so once that is full, it hangs there.
	FLAMEAGENT_TEST_LIMITS=naming-ms=1 background flameagent daemon --dir store --interval 1s \
		--pid "$target" --listen 127.0.0.1:0 2<>log.pipe
	[[ $(grep -m 1 -o 'http://127[0-9.:]*' log.pipe) =~ .+ ]]
	local health=${BASH_REMATCH[0]}/healthz
	eventually curl -fs "$health"
	dd if=/dev/zero of=log.pipe oflag=nonblock bs=1 2>/dev/null || true
	eventually sh -c "curl -s -w %{http_code} $health | grep -qz 'storing one interval.*503'"
}

@test "a mount can go while the same file still runs from another" {
	mkdir volume source && cp "$BUILT/alpha" source/twin && mount --bind source volume
	start_daemon --name twin
	start_work volume/twin
	local first=$pid
	eventually has_stored alpha_work
	start_work source/twin
	more_intervals 2
	kill "$first"
	eventually umount volume
	more_intervals 2
	has_stored ';main;alpha_work'
}

perf_events_of() {
	find "/proc/$1/fd" -lname '*perf_event*' | wc -l
}

has_events() {
	test "$(perf_events_of "$daemon")" "$@"
}

@test "while a bystander maps code in a flood, only the target's mappings are recorded" {
	local target before
	build moves
	mkfifo go
	background perl -e 'open F, "<go"; <F>; require List::Util; List::Util::shuffle(1..9999) while 1'
	target=$pid
	start_daemon --pid "$target"
	before=$(perf_events_of "$daemon")
	background sh -c 'while moves flip 0; do :; done'
	eventually has_events -gt "$before"
	echo >go
	eventually grep -qsE '^perl;_start;.*;(\[Util\.so\]|XS_List__Util_shuffle)' store/latest.folded
	kill "$pid"
	eventually has_events -eq "$before"
	stop_daemon
	stored
	within "$(share stored.folded '\[(truncated|unknown)\]')" 0 2
}

# The two programs have different functions at the same addresses.
@test "a target that runs a set-user-id program during such a flood gets that program's names" {
	local before
	build moves
	build_spaces first first_work -no-pie
	build_spaces second second_work -no-pie
	chown nobody second && chmod u+s second
	mkfifo go
	background sh -c 'read -r _ <go; ./first exec 300 ./second; exec sleep 600'
	start_daemon --pid "$pid"
	before=$(perf_events_of "$daemon")
	background sh -c 'while moves flip 0; do :; done'
	eventually has_events -gt "$before"
	echo >go
	eventually has_stored '^second;.*;main;second_work'
	stop_daemon
	stored
	absent stored.folded '^second;.*first_work'
	(($(total stored.folded '^first;.*;main;first_work') > 0))
}
