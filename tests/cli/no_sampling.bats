#!/usr/bin/env bats
# The first steps of a newcomer whose container allows neither BPF nor perf events.

load common

setup_file() {
	build deep
	cc -D_GNU_SOURCE -o "$BATS_FILE_TMPDIR/bin/as_in_docker" "$ROOT/tests/host/as_in_docker.c" -lseccomp
}

# run_tests CI FILE...: in a fresh environment, since bats leaves its own state in ours.
run_tests() {
	as_in_docker env -i PATH="${PATH//$BATS_LIBEXEC:/}" CI="$1" FLAMEAGENT="$FLAMEAGENT" \
		BUILD="${FLAMEAGENT%/*}" "$ROOT/tests/run" "${@:2}"
}

@test "the demo says why it cannot sample, and draws the bundled recording" {
	run -0 as_in_docker "$ROOT/scripts/demo" flameagent deep demo.svg
	[[ $output == *'no  BPF engine'*'no  perf engine'*'bundled recording'*'Open demo.svg'* ]]
	xmllint --noout demo.svg
	grep -q '<title>descend' demo.svg
}

@test "the demo samples where it may" {
	need_root
	run -0 "$ROOT/scripts/demo" flameagent deep demo.svg
	[[ $output == *' samples in '* && $output != *bundled* ]]
	grep -q '<title>descend' demo.svg
}

@test "tests that sample are skipped with the reason, and the others pass" {
	reason='needs root'
	((EUID)) || reason='needs BPF, which the kernel refuses here: Operation not permitted'
	run -0 run_tests '' off_cpu.bats web_live kallsyms_test
	[[ ${lines[-1]} =~ ^[1-9][0-9]*\ passed,\ 0\ failed,\ [1-9][0-9]*\ skipped$ ]]
	[[ $(grep -c "skipped: $reason$" <<<"$output") -ge 2 && $output == *'skipped: needs root and BPF'* ]]
}

@test "in CI a skipped test fails" {
	run -1 run_tests true kallsyms_test
	[[ ${lines[-1]} == *' passed, 1 failed' ]]
}

# A skip there makes bats 1.8 fail the whole file.
@test "no file skips in setup_file" {
	sed -n '/^setup_file() {/,/^}/p' "$ROOT"/tests/*/*.bats >setups
	grep -q 'build deep' setups
	run -1 grep -E '^\s*(need|skip)|\|\| skip' setups
}
