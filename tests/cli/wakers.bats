#!/usr/bin/env bats
# --wakers: who ended each wait.
# shellcheck disable=SC2154

load common

WOKEN=';\[woken by\];'

setup_file() {
	build lives
	build waits
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background
	rm -rf "${home:-}"
}

# assert_woken WAIT WAKER: most of the time of such waits that ended has such a waker.
assert_woken() {
	grep -E "$1.*$WOKEN" out.folded >ended.folded || fail "no $1 ended: $(<out.folded)"
	within "$(share ended.folded "$WOKEN$2")" 60 100 || fail "$(<ended.folded)"
}

# attach_when_started SECONDS COMMAND...
attach_when_started() {
	background "${@:2}" >printed
	eventually grep -q started printed
	flameagent attach --off-cpu --wakers -o out.folded "$pid" "$1"
}

# Sets $reader, which a process outside its family keeps waking.
start_pipe() {
	mkfifo pipe
	background bash -c 'while sleep 0.03; do echo; done >pipe'
	background "$@" cat pipe >/dev/null
	reader=$pid
	eventually is_asleep "$reader" cat
}

@test "a mutex's holder is named in C, and the timer that ends its sleep" {
	flameagent run --wall --wakers -o out.folded lives lock 500
	assert_woken ';waiter;[^;]*mutex_lock' 'lives;.*;live;holder;.*futex'
	assert_woken ';holder;usleep' '\[timer\]'
	[[ $(total out.folded 'bpf_|hidden|\[runnable\];') == 0 ]]
}

@test "the holder of a monitor and of a lock is named in Java" {
	need java javac
	javac -d . "$WORKLOADS/languages/Contended.java"
	attach_when_started 3 java -XX:-UsePerfData Contended
	assert_woken 'Contended.awaitLock' 'java;.*Contended.main.*;Contended.holdLock'
	grep -E "Contended.awaitMonitor.*${WOKEN}java;.*Contended.main.*;Contended.holdMonitor" out.folded
}

@test "a lock's holder is named in Python" {
	attach_when_started 1.5 /usr/bin/python3 "$WORKLOADS/contended.py"
	assert_woken ';waiter \([^;]*;(.*;)?acquire \(' 'python3;.*;hold \('
}

@test "a timer is not blamed on the task that it interrupted" {
	flameagent run --off-cpu --wakers -o out.folded taskset -c 0 sh -c 'lives run 600 & lives sleep 500; wait'
	grep ';burster;usleep;' out.folded >naps.folded
	within "$(share naps.folded "$WOKEN"'\[(timer|unknown)\]')" 100 100
	assert_woken ';burster;usleep' '\[timer\]'
}

@test "past the rate, wakers are sampled and still right" {
	run -0 flameagent run --off-cpu --wakers --min-block 0 -o out.folded taskset -c 0 waits switches 20000
	[[ $output =~ switches\ skipped\ and\ reweighted ]]
	grep -E ";switcher;.*${WOKEN}waits;.*;echo;" out.folded
	run -1 grep -E ";switcher;.*${WOKEN}.*;switcher;" out.folded
}

@test "root sees the stack of a waker that is no target, which itself is not profiled" {
	start_pipe
	flameagent attach --off-cpu --wakers -o out.folded "$reader" 1
	assert_woken '^cat;' 'bash;_start;.*;main;.*pipe_write'
	[[ $(cut -d ';' -f 1 out.folded | sort -u) == cat ]]
}

@test "the daemon shows only the name of a waker that is no target" {
	start_pipe
	flameagent daemon --off-cpu --wakers --pid "$reader" --dir store -d 1s
	flameagent query --dir store --from -1h --off-cpu -o out.folded
	assert_woken '^cat;' 'bash$'
}

@test "a user sees only the name of another user's waker" {
	home=$(mktemp -d /tmp/flameagent-test.XXXXXX)
	chmod 777 "$home"
	cp "$FLAMEAGENT" "$home"
	cd "$home"
	nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
	start_pipe "${nobody[@]}"
	"${nobody[@]}" --{inh,ambient}-caps=+bpf,+perfmon,+syslog \
		./flameagent attach --off-cpu --wakers -o out.folded "$reader" 1
	assert_woken '^cat;' 'bash$'
}
