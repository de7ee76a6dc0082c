#!/usr/bin/env bats
# Python frames, on each CPython that we support.

load ../cli/common
load ../cli/python

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

# check_minor N: each Python 3.N from scripts/extra-tools and from pyenv, which build it differently.
check_minor() {
	local python found=0
	for python in "$TOOLS/python3$1/bin/python" "${PYENV_ROOT:-$HOME/.pyenv}/versions/3.$1".*/bin/python; do
		if [[ -x $python ]]; then
			check_version "$python"
			check_thread_names "$python"
			check_deadlock "$python"
			rm stuck
			found=1
		fi
	done
	((found)) || skip "needs Python 3.$1: scripts/extra-tools python3$1"
}

@test "Python 3.9 shows its exact chains" {
	check_minor 9
}

@test "Python 3.10 shows its exact chains" {
	check_minor 10
}

@test "Python 3.11 shows its exact chains" {
	check_minor 11
}

@test "Python 3.12 shows its exact chains" {
	check_minor 12
}

@test "Python 3.13 shows its exact chains" {
	check_minor 13
}

@test "Python 3.14 shows its exact chains" {
	check_minor 14
}

@test "Python 3.15 shows its exact chains" {
	check_minor 15
}

@test "free-threaded Python 3.13 shows its exact chains" {
	check_minor 13t
}

@test "free-threaded Python 3.14 shows its exact chains, and the lines of each thread's own bytecode" {
	check_minor 14t
	flameagent run -o out.folded --lines "$TOOLS/python314t/bin/python" "$WORKLOADS/chains.py" threads 0.3
	local line
	line=$(grep -n 'spin(seconds \* 0.6)' "$WORKLOADS/chains.py" | cut -d: -f1)
	(($(total out.folded ";sixty \([^;]*chains\.py:$line\);spin ") > 100))
}
