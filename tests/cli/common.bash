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

# Root as on a host, who may sample and make namespaces. Not for setup_file, where bats cannot skip.
need_root() {
	local reason
	reason=$(/usr/bin/python3 -IS "$ROOT/tests/host/may_sample.py") || skip "${reason:?}"
}

# Root as in any container, who may become another user.
need_uid_0() {
	((EUID == 0)) || skip "needs root"
}

# need PROGRAM...: by name or by path.
need() {
	local program
	for program in "$@"; do
		command -v "$program" >/dev/null || skip "needs $program"
	done
}

# eventually COMMAND...: tries it for up to 60 seconds.
eventually() {
	local deadline=$((SECONDS + 60))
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

# fold_recursion REGEX FILE: prints it with "descend*N" in the place of N such frames in a row.
fold_recursion() {
	awk -F ";$1" '{ print $1 (NF > 1 ? ";descend*" NF - 1 $NF : "") }' "$2"
}

# within VALUE LEAST MOST
within() {
	awk -v value="$1" -v least="$2" -v most="$3" \
		'BEGIN { exit !(value != "" && value >= least && value <= most) }' ||
		fail "$1 is not within $2 to $3"
}

# refuses STATUS REGEX COMMAND...: it exits so, with one matching line on standard error.
refuses() {
	run "-$1" --separate-stderr "${@:3}" || return
	[[ ${#stderr_lines[@]} == 1 && $stderr =~ $2 ]] || fail "wanted one line with /$2/, got: $stderr"
}

# Prints $stderr without the warnings of cut or unnamed samples, which depend on the host's binaries.
other_messages() {
	sed '/^flameagent: warning: .*% of the samples of /d' <<<"$stderr"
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

# Whether the agent $1 has started sampling: only then does it have this thread.
is_sampling() {
	grep -qsx recorder "/proc/$1"/task/*/comm
}

# has_threads PID LEAST
has_threads() {
	(($(ps -o nlwp= -p "$1") >= $2))
}

# is_asleep PID NAME
is_asleep() {
	[[ $(ps -o stat=,comm= -p "$1") =~ ^S.*\ $2$ ]]
}

all_asleep() {
	[[ $(ps -L -o state= -p "$1" | sort -u) == S ]]
}

cpu_ms() {
	sed 's/.*) //' "/proc/$1/stat" | awk '{ print ($12 + $13) * 10 }'
}

has_used_cpu() {
	(($(cpu_ms "$1") >= $2))
}

# await_cpu PID MILLISECONDS: until it has run that much more, however busy the machine is.
await_cpu() {
	eventually has_used_cpu "$1" $(($(cpu_ms "$1") + $2))
}

# timed COMMAND...: sets $elapsed_us, which no wait within the command can exceed.
timed() {
	local started=${EPOCHREALTIME//[.,]/}
	"$@" || return
	elapsed_us=$((${EPOCHREALTIME//[.,]/} - started))
}

# new_cgroup NAME: sets $cgroup to its folder. The test removes it.
new_cgroup() {
	local mount
	mount=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[[ -w $mount ]] || skip "needs a writable cgroup v2"
	cgroup=$mount/$1
	mkdir "$cgroup"
}
