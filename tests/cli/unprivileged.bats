#!/usr/bin/env bats
# Without root: the perf engine and `doctor`, as the user nobody.
# Runs alone, since it measures.
# shellcheck disable=SC2154

load common

setup_file() {
	build deep -fomit-frame-pointer
	build split
}

setup() {
	need_root
	(($(sysctl -n kernel.perf_event_paranoid) <= 2)) || skip "needs perf_event_paranoid of 2 or less"
	home=$(mktemp -d /tmp/flameagent-test.XXXXXX)
	chmod 777 "$home"
	cp "$FLAMEAGENT" "$BATS_FILE_TMPDIR"/bin/* "$home"
	cd "$home" || return
	nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
}

teardown() {
	stop_background
	rm -rf "${home:-}"
}

@test "auto falls back to perf, says in one line what that loses, and gets whole stacks" {
	run -0 --separate-stderr "${nobody[@]}" ./flameagent run -o out.folded ./deep 500 0.5
	[[ ${#stderr_lines[@]} == 2 ]]
	[[ ${stderr_lines[0]} == *"using the perf engine, which loses"*"depth past 64 KiB"*"no rights"* ]]
	within "$(share out.folded '^deep;_start;.*;main;descend.*;spin')" 98 100
	near "$(total out.folded)" 500 6
	[[ $(awk '/;spin [0-9]+$/ { print gsub(/;descend/, "") }' out.folded) == 500 ]]
}

@test "a stack deeper than the copy is marked truncated" {
	"${nobody[@]}" ./flameagent run --engine perf -o out.folded ./deep 5000 0.3
	within "$(share out.folded '^deep;\[truncated\];descend.*;spin')" 97 100
}

@test "the perf engine follows threads and children" {
	for how in threads children; do
		"${nobody[@]}" ./flameagent run --engine perf --group-by thread -o "$how.folded" ./split "$how" 1
		within "$(share "$how.folded" ';sixty')" 57 63
		within "$(share "$how.folded" ';ten')" 7 13
	done
	within "$(share threads.folded '^first_part;')" 57 63
}

@test "the perf engine attaches to threads that exist already" {
	background "${nobody[@]}" ./split threads 60
	eventually has_threads "$pid" 3
	"${nobody[@]}" ./flameagent attach --engine perf -F 997 -o out.folded "$pid" 0.5
	within "$(share out.folded ';(sixty|thirty|ten)')" 99 100
	[[ $(total out.folded truncated) == 0 ]]
}

@test "as root the perf engine has kernel frames too" {
	flameagent run --engine perf -o out.folded dd if=/dev/zero of=/dev/null bs=1M count=4000
	within "$(share out.folded '^dd;.*read;.*vfs_read_\[k\]')" 80 100
}

@test "a full perf ring is counted in the closing line" {
	# shellcheck disable=SC2016
	run -0 "${nobody[@]}" ./flameagent run --engine perf -o out.folded \
		sh -c 'kill -STOP $PPID; ./deep 5 0.5; kill -CONT $PPID; ./deep 5 0.2'
	[[ $output =~ perf\ ring\ full:\ [1-9] ]]
}

@test "samples that were lost just before their threads stopped running are counted too" {
	background ./split threads 60
	local target=$pid before
	eventually has_threads "$target" 3
	kill -STOP "$target"
	background flameagent attach --engine perf -F 997 -o out.folded "$target" 2>log
	eventually is_sampling "$pid"

	before=$(cpu_ms "$target")
	kill -STOP "$pid" && kill -CONT "$target"
	await_cpu "$target" 1000
	kill -STOP "$target" && kill -CONT "$pid"
	kill -INT "$pid" && wait "$pid"
	[[ $(tr -d , <log) =~ perf\ ring\ full:\ ([0-9]+) ]]
	near $(($(total out.folded) + BASH_REMATCH[1])) $(($(cpu_ms "$target") - before)) 20
}

@test "what needs rights is refused with the remedy" {
	background sleep 60
	refuses 1 'only root may profile other users.*sudo' "${nobody[@]}" ./flameagent attach "$pid" 1
	refuses 125 'no rights to load BPF; run with sudo' "${nobody[@]}" ./flameagent run --engine bpf true
	refuses 125 'no rights to load BPF; run with sudo' "${nobody[@]}" ./flameagent run --off-cpu true
	refuses 125 'need --engine bpf' flameagent run --engine perf --off-cpu true
}

@test "doctor names the engine that each user gets" {
	run -0 flameagent doctor
	[[ $output == *"ok  BTF"*"perf_event_paranoid="*"ok  BPF engine"*"use the BPF engine"* ]]
	run -0 "${nobody[@]}" ./flameagent doctor
	[[ $output == *"no  rights"*"run with sudo"*"ok  perf engine"*"use the perf engine"* ]]
}

@test "doctor lists a process's modules, their sources and what would help" {
	strip -o stripped deep
	background ./stripped 5 60
	eventually grep -q libc "/proc/$pid/maps"
	eventually grep -q stripped "/proc/$pid/comm"
	run -0 flameagent doctor "$pid"
	[[ $output =~ $home/stripped[[:space:]]+unwinding:\ \.eh_frame[a-z\ ]*,\ [0-9]+\ rows[[:space:]]+names:\ +\.dynsym\ only ]]
	[[ $output =~ \.dynsym\ only[[:space:]]+for\ more:\ +give\ its\ debug\ file ]]
	[[ ${lines[0]} == "Process $pid"* && ${lines[2]} == *'stripped: '*--debug-dir* && $output == *Modules:*libc.so.6* ]]
	refuses 1 'no such process' flameagent doctor 4194305
}
