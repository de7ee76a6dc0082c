#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats and common.bash set them
# Real programs in each language, sampled by the real sampler.

load common
load names
load languages

@test "C has its chain of functions, with the inlined one" {
	build_chain
	profile ./chain 200
	hottest_is '^chain;_start;.*;main;outer;middle;mix_\[i\];hot$'
}

@test "C++ is demangled, without parameters" {
	need g++
	g++ -O2 -g "$SOURCES/chain.cc" -o chain
	profile ./chain 200
	hottest_is ';main;shop::Till::ring;shop::Till::mix_\[i\];shop::hot<int>$'
}

@test "Rust is demangled without hashes, in the default scheme and in v0" {
	need rustc
	rustc -O -g "$SOURCES/chain.rs"
	profile ./chain 200
	hottest_is ';chain::main;<?chain::Till>?::ring;chain::mix_\[i\];chain::hot(;[^;]*_\[i\])*$'
	rustc -O -C symbol-mangling-version=v0 "$SOURCES/chain.rs"
	profile ./chain 200
	hottest_is ';chain::main;<chain::Till>::ring;chain::hot$'
}

@test "stripped Go has its chain of functions" {
	need go
	GOCACHE=$PWD/cache go build -ldflags='-s -w' -o chain "$SOURCES/chain.go"
	profile ./chain 300
	hottest_is '^chain;runtime.goexit;runtime.main;main.main;main.\(\*till\).ring;main.mix_\[i\];main.hot$'
}

@test "a JavaScript recursion 2,000 deep arrives whole and named" {
	need node
	profile node "$SOURCES/chain.js" 2000 500
	[[ $output == started && -z $(other_messages) ]]
	hottest_is "^[^;]*;_start;.*;$JS_CHAIN"
	[[ $(deepest 'descend ') == 2000 ]]
}

@test "the oldest and the newest node have JavaScript names too" {
	need "$TOOLS/node12/bin/node" "$TOOLS/node26/bin/node"
	for version in 12 26; do
		profile "$TOOLS/node$version/bin/node" "$SOURCES/chain.js" 3 300
		(($(total out.folded ";outer [^;]*chain.js:19[^;]*;(descend [^;]*;)+hot [^;]*chain.js:6") > 150))
	done
}

@test "node below npm start has names, keeps the user's NODE_OPTIONS, and leaves nothing" {
	need node npm
	mkdir deeper
	echo '{"scripts": {"start": "cd deeper && node -p process.title && node ../chain.js 3 3000"}}' >package.json
	NODE_OPTIONS=--title=mine npm_config_update_notifier=false npm_config_cache=/mnt/cache \
		run -0 --separate-stderr with_own_tmp ./flameagent run -q -o out.folded npm start --silent --offline
	[[ $output == $'mine\nstarted' && -z $(other_messages) ]]
	hottest_is "$JS_CHAIN"
	nothing_is_left
}

@test "a node that has not loaded its library yet is not said to lack a perf map" {
	build_chain
	mv chain node
	profile --no-runtime-flags ./node 200
	hottest_is '^node;.*;hot$'
	[[ -z $(other_messages) ]]
}

@test "a Java recursion 2,000 deep arrives whole and named, with nothing printed or left" {
	need java javac
	run -0 --separate-stderr with_own_tmp ./flameagent run -q -o out.folded \
		java -Xbatch -XX:-Inline Chain 2000 600
	[[ $output == started && -z $(other_messages) ]]
	hottest_is "^java;[^[]*;JavaMain;.*;$JAVA_CHAIN"
	[[ $(deepest Chain.descend) == 2000 ]]
	grep -q "Chain[$][$]Lambda.run$J" out.folded
	nothing_is_left
}

@test "a JVM that is exiting draws no advice" {
	build ending_jvm
	cc -shared -x c -o libjvm.so - <<<'int answer(void) { return 42; }'
	run -0 --separate-stderr flameagent run -q -o out.folded ending_jvm "$PWD/libjvm.so"
	[[ -z $(other_messages) ]]
}

@test "run adds no flag for a node or a JVM that we can read, but the one that sharpens inlining" {
	need node java javac
	profile node -p 'process.env.NODE_OPTIONS + ":" + process.execArgv.length'
	[[ $output == undefined:2 ]]
	profile env
	[[ $output == *PATH=* && $output != *@(NODE|JAVA_TOOL)_OPTIONS=* ]]
	profile java -XX:+PrintCommandLineFlags Chain 3 1
	[[ $output == *+DebugNonSafepoints* && $output != *@(PreserveFramePointer|DumpPerfMap)* ]]
}

@test "--no-runtime-flags loses no JavaScript name" {
	need node
	profile --no-runtime-flags node "$SOURCES/chain.js" 3 1000
	hottest_is "$JS_CHAIN"
}

@test "an old node survives --jitless" {
	need "$TOOLS/node12/bin/node"
	profile "$TOOLS/node12/bin/node" --jitless "$SOURCES/chain.js" 3 100
	[[ $output == started ]]
}

@test "Deno has names under run, which says nothing and leaves nothing" {
	need "$TOOLS/deno/bin/deno"
	DENO_DIR=/mnt/cache DENO_NO_UPDATE_CHECK=1 run -0 --separate-stderr with_own_tmp ./flameagent run -q -o out.folded \
		"$TOOLS/deno/bin/deno" run -A chain.js 3 700
	[[ $output == started && -z $(other_messages) ]] || fail "$stderr"
	hottest_is "$JS_CHAIN"
	nothing_is_left
}

@test "a Deno that runs without the flags gets one warning, which names them" {
	need "$TOOLS/deno/bin/deno"
	DENO_DIR=$PWD/cache DENO_NO_UPDATE_CHECK=1 profile --no-runtime-flags "$TOOLS/deno/bin/deno" run -A "$SOURCES/chain.js" 3 500
	[[ $(other_messages | wc -l) == 1 && $(other_messages) == *'Deno '*DENO_V8_FLAGS=--perf-basic-prof,* ]]
}

@test "LuaJIT gets one warning, which says what helps" {
	need luajit
	echo 'while os.clock() < 0.1 do end' >spin.lua
	profile sh -c 'luajit spin.lua; luajit spin.lua'
	[[ $(other_messages | wc -l) == 1 && $(other_messages) == *'LuaJIT '*jit.p* ]] || fail "$stderr"
}
