#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats and common.bash set them

load ../cli/common
load ../cli/names

JULIA=$TOOLS/julia/bin/julia

@test "Julia functions are named, compiled now or before, and the jitdump is removed" {
	need_root
	need "$JULIA"
	mkdir tmp
	TMPDIR=$PWD/tmp run -0 flameagent run -q -o out.folded "$JULIA" "$SOURCES/chain.jl" 3000
	[[ -z $output && -z $(ls -A tmp) ]]
	hottest_is ';exec_options;.*;outer_\[j\];middle_\[j\];hot_\[j\]$'
}

@test "attach to a Julia without a jitdump says which variable to set" {
	need_root
	need "$JULIA"
	background "$JULIA" "$SOURCES/chain.jl" 1000000
	eventually grep -q libjulia-internal "/proc/$pid/maps"
	run -0 flameagent attach -q -o out.folded "$pid" 1
	[[ $output == *'start it with ENABLE_JITPROFILING=1' ]]
}
