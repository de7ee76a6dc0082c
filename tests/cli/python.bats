#!/usr/bin/env bats
# Python frames, on Debian's python3. tests/python has the other versions.
# Runs alone, since it measures.
# shellcheck disable=SC2154

load common
load python

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

@test "Debian's stripped python3 shows its exact chains" {
	check_version /usr/bin/python3
}

@test "threads that share the GIL get their true shares" {
	flameagent run -o out.folded /usr/bin/python3 "$WORKLOADS/chains.py" threads 1.5
	grep -E 'sixty|thirty|ten ' out.folded >threads.folded
	within "$(share threads.folded 'Thread\.run .*;sixty ')" 57 63
	within "$(share threads.folded ';thirty ')" 27 33
	within "$(share threads.folded ';ten ')" 7 13
}

@test "attach and the daemon show Python frames, also in other namespaces" {
	background unshare --pid --mount --fork --kill-child /usr/bin/python3 "$WORKLOADS/chains.py" callback 60
	eventually pgrep -P "$pid"
	# Its imports take about a tenth of this.
	await_cpu "$(pgrep -P "$pid")" 500
	flameagent attach "$pid" 1 -F 499 -o out.folded
	within "$(share out.folded ';callback \(.*;spin \(')" 60 100
	flameagent daemon --pid "$pid" -F 499 --dir store --interval 1h -d 1s
	(($(cat store/*/*.folded | grep -c ';callback (.*;spin (') > 0))
}

@test "waits have Python frames, from a process's first on" {
	timed flameagent run --off-cpu -o out.folded /usr/bin/python3 "$WORKLOADS/chains.py" nap 0.5
	within "$(total out.folded ';main \(.*;nap \(.*nanosleep')" 490000 "$elapsed_us"
}

@test "a long wait after a burst of brief ones at the same native place keeps its own function" {
	timed flameagent run --off-cpu -o out.folded /usr/bin/python3 "$WORKLOADS/chains.py" bursts 0.75
	within "$(total out.folded ';bursts \(.*;nap \(')" 745000 "$elapsed_us"
}

@test "threads that were blocked before we came show where they are stuck" {
	check_deadlock /usr/bin/python3
}

@test "threads have their Python names, however brief they are" {
	check_thread_names /usr/bin/python3
}

@test "the functions of the tail-call interpreter's instructions give way to Python's, stripped or not" {
	cc -O2 -rdynamic -o python3 "$WORKLOADS/tail_calls.c"
	for _ in 1 2; do
		flameagent run -o out.folded ./python3
		within "$(share out.folded ';work \(app\.py\)$')" 30 60
		within "$(share out.folded ';work \(app\.py\);PyNumber_Add')" 40 60
		strip python3
	done
}

@test "an unknown version keeps its native frames and says so once" {
	cat >future.c <<-'C'
		#include "spin.h"
		const unsigned long Py_Version = 0x03630000;
		void PyEval_EvalFrameEx(void) {}
		OWN_FRAME void _PyEval_EvalFrameDefault(void) { SPIN_FOR(0.1); }
		int main(void) { _PyEval_EvalFrameDefault(); return 0; }
	C
	cc -O2 -I "$WORKLOADS" -o future future.c
	run -0 flameagent run -o out.folded sh -c './future; ./future'
	[[ $(grep -c 'this Python is not one of 3.9 to 3.15' <<<"$output") == 1 ]]
	within "$(share out.folded ';main;_PyEval_EvalFrameDefault')" 90 100
}
