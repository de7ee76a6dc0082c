#!/usr/bin/env bats
# `run`: the command behaves as if we were not there.
# shellcheck disable=SC2016,SC2154

load common

setup_file() {
	build deep
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

@test "without -o it writes three files, named after the command and the time" {
	run -0 --separate-stderr flameagent run deep 10 0.2
	rm -f separate-stderr-*
	[[ $(echo *) =~ ^(deep-[0-9]{8}-[0-9]{6})\.folded\ [^\ ]*\.pb\.gz\ [^\ ]*\.svg$ ]]
	[[ $stderr =~ ^flameagent:\ [0-9]+\ samples\ in\ .*%\ complete,\ deepest\ [0-9]+,\ 0\ lost\;\ wrote\ deep- ]]
	xmllint --noout deep-*.svg
}

@test "standard input, output and error are the command's" {
	run -0 --separate-stderr flameagent run -q -o out.folded sh -c 'cat; echo oops >&2; deep 1 0.05' <<<hello
	[[ $output == hello && $(other_messages) == oops ]]
}

@test "descriptors, ignored signals, limits and environment pass through untouched" {
	local show='ls /proc/$$/fd; grep -E "^Sig(Ign|Blk)" /proc/self/status; ulimit -n; env | grep -v ^_='
	(trap '' USR1 && ulimit -Sn 200 && sh -c "$show" >plain 7</dev/null)
	(trap '' USR1 && ulimit -Sn 200 && flameagent run --no-runtime-flags -o out.folded sh -c "$show" >ours 7</dev/null)
	diff plain ours
}

@test "the recorder's priority is raised where that is allowed, and the command's is not" {
	own=$(nice -n 3 nice)
	raised=$(nice -n 3 nice -n -10 nice 2>/dev/null)
	run -0 --separate-stderr nice -n 3 flameagent run -o out.folded timeout 20 sh -c '
		agent=$(ps -o ppid= -p $PPID)
		until ps -L -o nice= -p $agent | grep -qx -e " *$0"; do :; done
		nice' "$raised"
	[[ $output == "$own" ]]
}

@test "options after the command are the command's" {
	run -0 --separate-stderr flameagent run -o out.folded echo -o x --help
	[[ $output == "-o x --help" ]]
}

@test "it exits as the command did" {
	run -7 flameagent run -o out.folded sh -c 'exit 7'
	run -139 flameagent run -o out.folded sh -c 'ulimit -c 0; kill -SEGV $$'
}

@test "a missing command gives 127, one that cannot run 126, and neither writes a file" {
	touch plain
	refuses 127 'no-such-program: command not found' flameagent run no-such-program
	refuses 126 'cannot run ./plain: Permission denied' flameagent run ./plain
	[[ -z $(find . -name '*.svg') ]]
}

@test "a command too brief to be sampled earns a warning" {
	run -0 --separate-stderr flameagent run -c 60000000000 -o out.svg true
	[[ $stderr == *"warning: no samples"* ]]
}

@test "SIGTERM reaches the command, and the profile is still written" {
	background flameagent run -o out.folded sh -c 'deep 5 0.2; touch ready; exec deep 5 60'
	eventually test -e ready
	kill -TERM "$pid"
	wait "$pid" || status=$?
	[[ $status == 143 ]]
	(($(total out.folded spin) > 150))
}

@test "on a terminal the command owns it, and gets Ctrl-C once" {
	cat >command.py <<-'PY'
		import os, signal, sys, time
		caught = []
		signal.signal(signal.SIGINT, lambda *_: caught.append(1))
		print("ready", os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp(), flush=True)
		while not caught:
		    pass
		time.sleep(0.3)
		sys.exit(40 + len(caught))
	PY
	run -41 python3 "$WORKLOADS/terminal.py" "ready True" flameagent run -o out.folded python3 command.py
	[[ $output == *"wrote out.folded"* ]]
}

@test "when -d runs out it writes its outputs and waits for the command" {
	run -5 timeout 60 flameagent run -d 500ms -o out.folded \
		sh -c 'deep 5 0.05; until [ -e out.folded ]; do sleep 0.05; done; exit 5'
	(($(total out.folded spin) > 0))
}

@test "an orphaned descendant is still followed" {
	flameagent run -o out.folded sh -c '(setsid sh -c "sleep 0.1; deep 5 0.3; touch over" &) ; until [ -e over ]; do sleep 0.05; done'
	near "$(total out.folded spin)" 300 10
}

@test "under sudo the files belong to the user who called it" {
	SUDO_UID=4321 SUDO_GID=4322 flameagent run -o out.svg deep 5 0.05
	[[ $(stat -c %u:%g out.svg) == 4321:4322 ]]
}

@test "an unwritable output is refused before the command starts" {
	refuses 125 'cannot write missing/out.svg: No such file' flameagent run -o missing/out.svg touch started
	[[ ! -e started ]]
}

@test "a full disk is said in one line, and leaves the old file whole" {
	mkdir disk
	refuses 125 'cannot write disk/out.svg: No space left on device; free some' unshare -m sh -c '
		mount -t tmpfs -o size=8k none disk && echo old >disk/out.svg
		flameagent run -o disk/out.svg deep 5 0.1; status=$?
		[ "$(cat disk/out.svg) $(ls -A disk)" = "old out.svg" ] && exit $status'
}

@test "mistakes in the options give status 2 and one line" {
	refuses 2 'give a command' flameagent run
	refuses 2 "frequency: 'fast' is not a whole number" flameagent run -F fast true
	refuses 2 "'0' is not a whole number from 1" flameagent run -F 0 true
	refuses 2 "'65537' is not a whole number from 1 to 65536" flameagent run --max-depth 65537 true
	refuses 2 "'soon' is not a duration" flameagent run -d soon true
	refuses 2 "'cylces' is not one of cpu-clock" flameagent run -e cylces true
	refuses 2 'either -F or -c' flameagent run -F 99 -c 100000 true
	refuses 2 'did you mean --frequency' flameagent run --frequncy 9 true
	refuses 2 'standard output' flameagent run -o - true
	refuses 2 "did you mean 'attach'" flameagent atach 1
}

@test "a hardware event works where perf has it, and is refused with a remedy elsewhere" {
	need perf
	if perf stat -x, -e cycles true 2>&1 | grep -q '^[0-9]'; then
		flameagent run -e cycles -o out.folded deep 5 0.2
		within "$(share out.folded spin)" 50 100
	else
		refuses 125 'no cycles counter.*use -e cpu-clock' flameagent run -e cycles true
	fi
}

@test "a kernel without BTF is served by perf, and an old version number refuses nothing" {
	local hide='mount -t tmpfs none /sys/kernel/btf && exec "$@"'
	refuses 125 'no BTF.*CONFIG_DEBUG_INFO_BTF' unshare -m sh -c "$hide" - flameagent run --engine bpf true
	run -0 unshare -m sh -c "$hide" - flameagent run -o out.folded deep 5 0.2
	[[ $output == *"using the perf engine"*"no BTF"* ]]
	within "$(share out.folded ';main;descend')" 95 100
	setarch --uname-2.6 flameagent run --engine bpf -o old.folded deep 5 0.2
	(($(total old.folded ';main;descend') > 0))
}

@test "closed standard streams stay closed for the command, and cost no profile" {
	flameagent run -o out.folded sh -c '[ ! -e /proc/$$/fd/0 ] && [ ! -e /proc/$$/fd/1 ] && deep 5 0.1' <&- >&-
	(($(total out.folded spin) > 0))
}

@test "an output that is a link is written through" {
	echo old >real.folded
	ln -s real.folded link.folded
	flameagent run -o link.folded deep 5 0.1
	[[ -L link.folded ]]
	(($(total real.folded spin) > 0))
}

@test "profiles of unlike rates do not merge with one of unknown rate, in any order" {
	flameagent run -F 499 -o slow.pb.gz -o plain.folded deep 5 0.1
	flameagent run -o fast.pb.gz deep 5 0.1
	refuses 1 'unlike units' flameagent convert -o sum.folded slow.pb.gz fast.pb.gz plain.folded
	refuses 1 'unlike units' flameagent convert -o sum.folded slow.pb.gz plain.folded fast.pb.gz
	refuses 1 'unlike units' flameagent convert -o sum.folded plain.folded slow.pb.gz fast.pb.gz
}
