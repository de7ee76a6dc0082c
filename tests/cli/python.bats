#!/usr/bin/env bats
# Python frames, on every CPython from 3.9 to 3.14 that is installed.
# shellcheck disable=SC2154

load common

setup_file() {
	need_root
}

# chains FILE: the same stacks with only the frames of chains.py, and without their paths.
chains() {
	awk -F';' '{ count = $NF; sub(/.* /, "", count); sub(/ [0-9]+$/, ""); chain = ""
		for (i = 2; i <= NF; i++)
			if ($i == "[truncated]" || sub(/ \((.*chains\.py|<string>)/, "", $i) && sub(/\)$/, "", $i))
				chain = chain ";" $i
		print substr(chain, 2), count }' "$1"
}

# All the samples under `scene` have the chain given, or a start of it.
assert_chain() {
	local all
	all=$(total out.chains "^(<module>;main;)?$1(;|$)")
	((all > 50)) || fail "$1: only $all samples"
	within "$(total out.chains "^<module>;main;$2$")" $((all * 90 / 100)) "$all"
}

check_version() {
	local python=$1 class='' local=''
	need "$python"
	if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
		class='Kiln\.' local='callback\.<locals>\.'
	fi

	flameagent run -o out.folded "$python" "$WORKLOADS/chains.py" method,callback,generator,coroutine,reuse 0.15
	chains out.folded >out.chains
	assert_chain method "method;${class}__init__;${class}fire;spin"
	assert_chain callback "callback;${local}key;spin"
	assert_chain generator "generator;produce;spin"
	assert_chain coroutine "coroutine;outer;inner;spin"
	assert_chain reuse "reuse;gen_[^;]*;spin"
	for name in a b é 窯; do
		within "$(total out.chains ";gen_$name;")" 20 70
	done
	[[ $(total out.folded '_PyEval_EvalFrameDefault.*chains\.py|chains\.py.*_PyEval_EvalFrameDefault') == 0 ]]

	# Before 3.11 this stack is too large to copy, so the first walk into each library is cut.
	flameagent run -o out.folded --max-depth 65536 "$python" "$WORKLOADS/chains.py" recursion 0.4
	chains out.folded | awk '/;spin / && !/^\[truncated\]/ { whole += $NF; count = $NF
		if (/^<module>;main;recursion;descend/ && gsub(/;descend/, "") == 5000) exact += count }
		END { print whole, exact; exit !(whole > 250 && exact >= 0.99 * whole) }'

	flameagent run -o out.folded --lines "$python" "$WORKLOADS/chains.py" compress 0.1
	local line
	line=$(grep -n 'zlib.compress(' "$WORKLOADS/chains.py" | cut -d: -f1)
	(($(total out.folded ";compress \([^;]*chains\.py:$line\);(.*;)?deflate") > 30))
}

@test "Debian's stripped python3 shows its exact chains" {
	check_version /usr/bin/python3
}

@test "Python 3.9 shows its exact chains" {
	check_version "$TOOLS/python39/bin/python"
}

@test "Python 3.14 shows its exact chains" {
	check_version "$TOOLS/python314/bin/python"
}

@test "the python3 on PATH, and each of pyenv's from 3.9 on, show their exact chains" {
	local python
	for python in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.{9,1[0-4]}.*/bin/python; do
		[[ ! -x $python ]] || check_version "$python"
	done
	[[ $(command -v python3) == *pyenv* ]] || check_version "$(command -v python3)"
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
	sleep 0.5
	flameagent attach "$pid" 1 -F 499 -o out.folded
	within "$(share out.folded ';callback \(.*;spin \(')" 60 100
	flameagent daemon --pid "$pid" -F 499 --dir store --interval 1h -d 1s
	(($(cat store/*/*.folded | grep -c ';callback (.*;spin (') > 0))
}

@test "waits have Python frames, from a process's first on" {
	flameagent run --off-cpu -o out.folded /usr/bin/python3 "$WORKLOADS/chains.py" nap 0.5
	within "$(total out.folded ';main \(.*;nap \(.*nanosleep')" 490000 700000
}

@test "a long wait after a burst of brief ones at the same native place keeps its own function" {
	flameagent run --off-cpu -o out.folded /usr/bin/python3 "$WORKLOADS/chains.py" bursts 0.75
	within "$(total out.folded ';bursts \(.*;nap \(')" 745000 900000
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
	[[ $(grep -c 'this Python is not one of 3.9 to 3.14' <<<"$output") == 1 ]]
	within "$(share out.folded ';main;_PyEval_EvalFrameDefault')" 90 100
}
