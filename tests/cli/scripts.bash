# For the tests of Ruby's, PHP's and Perl's frames. A file sets PROGRAM, and VERSIONS: names in
# $TOOLS, or "system".
# shellcheck disable=SC2034,SC2153,SC2154

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	cp "$WORKLOADS"/scripts/* .
}

# on_each_version FUNCTION: calls it with $program set.
on_each_version() {
	local name
	for name in $VERSIONS; do
		program=$TOOLS/$name/bin/$PROGRAM
		[[ $name != system ]] || program=/usr/bin/$PROGRAM
		need "$program"
		echo "with $program"
		"$1"
	done
}

# sample_scenes 'SCENE...' COMMAND...: attaches to a running process for each scene, into
# SCENE.folded with lines. SCENE.managed has only the script's frames.
sample_scenes() {
	local scene agent
	local -A pids
	for scene in $1; do
		rm -f "$scene.trace"
		background "${@:2}" "$scene" 600
		pids[$scene]=$pid
		eventually test -s "$scene.trace"
		await_cpu "$pid" 30
		kill -STOP "$pid"
	done
	background flameagent attach -F 997 -o out.pb.gz "$(IFS=, && echo "${pids[*]}")" 2>log
	agent=$pid
	eventually is_sampling "$agent"
	for scene in $1; do
		kill -CONT "${pids[$scene]}"
		await_cpu "${pids[$scene]}" 300
		kill -STOP "${pids[$scene]}"
	done
	kill -INT "$agent"
	wait "$agent" || fail "$(cat log)"
	stop_background
	for scene in $1; do
		# Ruby has a timer thread. Among deep stacks, one sample of it can weigh several percent.
		local key=tid
		[[ $scene != thread ]] || key=pid
		local view=(flameagent convert -q out.pb.gz --where "$key=${pids[$scene]}" --lines --group-by none)
		"${view[@]}" -o "$scene.folded"
		"${view[@]}" --only managed -o - >"$scene.managed"
	done
}

# check_scenes 'SCENE...' COMMAND...: 99% of the samples have the language's own backtrace.
check_scenes() {
	local scene
	sample_scenes "$@"
	for scene in $1; do
		/usr/bin/python3 -IS "$ROOT/tests/cli/compare_trace.py" "$scene.managed" "$scene.trace"
	done
}

# mostly FILE REGEX [PERCENT]
mostly() {
	within "$(share "$1" "$2")" "${3:-99}" 100 || fail "$(grep -Ev "$2" "$1" | rev | cut -c-400 | rev | head -n 5)"
}

# line_of TEXT FILE
line_of() {
	grep -nF "$1" "$2" | cut -d: -f1
}

# check_shares COMMAND...
check_shares() {
	flameagent run -o out.folded "$@" shares 0.8
	grep -E '(sixty|thirty|ten) \(' out.folded >shares.folded
	within "$(share shares.folded 'sixty \(')" 57 63
	within "$(share shares.folded 'thirty \(')" 27 33
	within "$(share shares.folded 'ten \(')" 7 13
}

# check_reuse COMMAND...: each function is freed before the next is made, and has a quarter of the time.
check_reuse() {
	local name
	flameagent run -o out.folded "$@" reuse 0.4
	grep 'gen_.*spin (' out.folded >reuse.folded
	for name in a b é 窯; do
		within "$(share reuse.folded "gen_$name \(")" 17 33
	done
}

# check_waits COMMAND...: one that begins while we look, and in stuck.folded those that began before.
check_waits() {
	timed flameagent run --off-cpu -o out.folded "$@" nap 0.3
	within "$(total out.folded 'nap \([^;]*scenes\..*_\[k\]')" 290000 "$elapsed_us"

	rm -f stuck
	background "$@" stuck 0
	eventually test -e stuck
	eventually all_asleep "$pid"
	flameagent attach --off-cpu "$pid" 0.3 -o stuck.folded
	stop_background
	(($(total stuck.folded 'stuck \([^;]*scenes\..*_\[k\]') >= 290000))
}

# check_refusal WARNING SOURCE: of a program that has those symbols.
check_refusal() {
	printf '%s\n' '#include "spin.h"' "$2" 'int main(void) { SPIN_FOR(0.05); return 0; }' >other.c
	cc -O2 -I "$WORKLOADS" -o other other.c
	run -0 flameagent run -o out.folded sh -c './other; ./other'
	[[ $(grep -cF "$1" <<<"$output") == 1 ]] || fail "$output"
	within "$(share out.folded ';main')" 80 100
}
