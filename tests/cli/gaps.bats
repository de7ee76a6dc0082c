#!/usr/bin/env bats
# The warning for processes whose samples are often cut or unnamed.
# shellcheck disable=SC2154

load common
load daemon

setup_file() {
	build deep -s
	mv "$BATS_FILE_TMPDIR"/bin/{deep,stripped}
	build deep
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

# warns REGEX ARGUMENT...: `run` says that, and nothing else.
warns() {
	refuses 0 "^flameagent: warning: [0-9.]+% of the samples of $1" flameagent run -q -o out.folded "${@:2}"
}

@test "a capture gives the remedy for its own cause" {
	warns 'deep are cut.*deeper than 64 frames; raise --max-depth' --max-depth 64 deep 500 0.3
	warns 'deep are cut.*perf engine copies only 64 KiB' --engine perf -F 199 deep 5000 0.5
	objcopy --dump-section .eh_frame=frames "$BATS_FILE_TMPDIR/bin/deep" damaged
	tr '\0' '\177' <frames >noise
	objcopy --update-section .eh_frame=noise damaged
	warns 'damaged are cut.*walks stop in damaged, .*unwind-tables' ./damaged 5 0.3
	warns 'stripped are .*unnamed: stripped is stripped.*--debug-dir' stripped 5 0.3
}

@test "whole and named stacks draw no warning" {
	run -0 flameagent run -q -o out.folded deep 5 0.5
	[[ -z $output ]]
}

@test "a capture names five processes and counts the rest" {
	for name in a b c d e f g; do cp "$BATS_FILE_TMPDIR/bin/stripped" "$name"; done
	# shellcheck disable=SC2016 # for the inner shell
	run -0 flameagent run -q -o out.folded sh -c 'for name in ?; do ./$name 5 0.15; done'
	[[ ${#lines[@]} == 6 && ${lines[5]} == *"of 2 more processes"* ]]
}

@test "attach warns, and the daemon does once" {
	background stripped 5 600
	target=$pid
	start_daemon --pid "$target" -F 1999
	eventually grep -q 'stripped is stripped' log
	more_intervals 2
	stop_daemon
	(($(grep -c 'stripped is stripped' log) == 1))

	background flameagent attach -q -F 1999 -o out.folded "$target" 2>warnings
	eventually is_sampling "$pid"
	await_cpu "$target" 300
	kill -TERM "$pid"
	wait "$pid"
	grep -q 'stripped is stripped' warnings
}
