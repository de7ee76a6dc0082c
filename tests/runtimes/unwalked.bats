#!/usr/bin/env bats
# Runtimes whose code is named only if they write it down themselves.
# shellcheck disable=SC2154 # bats and common.bash set them

load ../cli/common
load ../cli/names
load ../cli/languages

@test ".NET has names under run, which leaves nothing, and otherwise gets one warning" {
	local home=$TOOLS/dotnet/lib/dotnet
	need "$home/dotnet"
	export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
	local compiler=("$home"/sdk/*/Roslyn/bincore) libraries=("$home"/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll)
	"$home/dotnet" "${compiler[0]}/csc.dll" -nologo -optimize -out:Chain.dll "${libraries[@]/#/-r:}" "$SOURCES/Chain.cs"
	cp "${compiler[0]}/csc.runtimeconfig.json" Chain.runtimeconfig.json

	run -0 --separate-stderr with_own_tmp ./flameagent run -q -o out.folded "$home/dotnet" Chain.dll 1
	[[ -z $(other_messages) ]] || fail "$stderr"
	hottest_is ';coreclr_execute_assembly;.*Chain::Outer[^;]*;[^;]*Chain::Hot[^;]*$'
	nothing_is_left

	profile --no-runtime-flags "$home/dotnet" Chain.dll 1
	[[ $(other_messages | wc -l) == 1 && $(other_messages) == *'.NET '*DOTNET_PerfMapEnabled=1 ]] || fail "$stderr"
}

@test "Erlang has names under run, which leaves nothing, and otherwise gets one warning" {
	local erl=$TOOLS/erlang/bin/erl
	need "$erl"
	"${erl}c" "$SOURCES/chain.erl"

	run -0 --separate-stderr with_own_tmp ./flameagent run -q -o out.folded "$erl" -noshell -run chain main 300
	[[ -z $(other_messages) ]] || fail "$stderr"
	hottest_is 'chain:outer/2[^;]*;[^;]*chain:middle/1[^;]*;[^;]*chain:hot/2'
	nothing_is_left

	profile --no-runtime-flags "$erl" -noshell -run chain main 300
	[[ $(other_messages | wc -l) == 1 && $(other_messages) == *'Erlang '*'+JPperf map'* ]] || fail "$stderr"
}
