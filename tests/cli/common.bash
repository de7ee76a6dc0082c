# Shared by the command-line tests: `load common`. Each test starts in an empty folder.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets those

bats_require_minimum_version 1.8.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
DATA=$ROOT/tests/data
WORKLOADS=$ROOT/tests/workloads
FLAMEAGENT=${FLAMEAGENT:-$ROOT/build/flameagent}
TOOLS=${FLAMEAGENT_TOOLS:-/var/cache/flameagent-tools}
PATH=$(dirname "$FLAMEAGENT"):$BATS_FILE_TMPDIR/bin:$PATH

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background
}

# background COMMAND...: starts it, sets $pid, and kills it when the test ends.
background() {
	"$@" 3>&- &
	pid=$!
	background_pids+=("$pid")
}

stop_background() {
	local each
	for each in "${background_pids[@]}"; do
		# Only while it is still our child: a pid that was waited for may be reused.
		[[ $(ps -o ppid= -p "$each") -eq $BASHPID ]] 2>/dev/null || continue
		kill -KILL "$each"
		wait "$each" 2>/dev/null || true
	done
}

fail() {
	echo "$*" >&2
	return 1
}

need_root() {
	((EUID == 0)) || skip "needs root"
}

# need PROGRAM...: by name or by path.
need() {
	local program
	for program in "$@"; do
		command -v "$program" >/dev/null || skip "needs $program"
	done
}

# eventually COMMAND...: tries it for up to 30 seconds.
eventually() {
	local deadline=$((SECONDS + 30))
	until "$@"; do
		((SECONDS < deadline)) || fail "timed out waiting for: $*" || return
		sleep 0.05
	done
}

# total FILE [REGEX]: the sum of the folded counts, or of those whose stack matches.
total() {
	LC_ALL=C regex=${2:-^} awk '{ count = $NF; sub(/ [0-9]+$/, "") }
		$0 ~ ENVIRON["regex"] { sum += count } END { printf "%.0f\n", sum }' "$1"
}

# share FILE REGEX: the percentage of the counts whose stack matches.
share() {
	awk -v part="$(total "$1" "$2")" -v all="$(total "$1")" 'BEGIN { print all ? 100 * part / all : -1 }'
}

# within VALUE LEAST MOST
within() {
	awk -v value="$1" -v least="$2" -v most="$3" \
		'BEGIN { exit !(value != "" && value >= least && value <= most) }' ||
		fail "$1 is not within $2 to $3"
}

# refuses STATUS REGEX COMMAND...: it exits so, with one matching line on standard error.
refuses() {
	run "-$1" --separate-stderr "${@:3}"
	[[ ${#stderr_lines[@]} == 1 && $stderr =~ $2 ]] || fail "wanted one line with /$2/, got: $stderr"
}

# build NAME [FLAG...]: compiles tests/workloads/NAME.c, for all of a file's tests, onto the PATH.
build() {
	mkdir -p "$BATS_FILE_TMPDIR/bin"
	cc -D_GNU_SOURCE -O2 -pthread "${@:2}" -o "$BATS_FILE_TMPDIR/bin/$1" "$WORKLOADS/$1.c"
}

# near VALUE EXPECTED PERCENT
near() {
	within "$1" "$(awk "BEGIN { print $2 * (1 - $3 / 100) }")" \
		"$(awk "BEGIN { print $2 * (1 + $3 / 100) }")"
}

# Whether the agent $1 has started sampling: only then does it have its threads.
is_sampling() {
	(($(ps -o nlwp= -p "$1") >= 3))
}
