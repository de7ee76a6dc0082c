#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats and common.bash set them
# Perf maps name the frames of a runtime that we cannot read. Here the readers are switched off.

load common
load names
load languages

NODE_FLAGS=(--perf-basic-prof --interpreted-frames-native-stack)
export FLAMEAGENT_TEST_LIMITS=runtimes=0
# Debian's node 18 writes no columns in its maps and jitdumps.
if [[ $(node --version 2>/dev/null) == v18.* ]]; then
	JS_CHAIN="outer [^;]*chain.js:19$J;(descend [^;]*$J;)+hot [^;]*chain.js:6$J"
fi

start_jvm() {
	need java javac
	background "$@" Chain 3 1000000 >jvm.out 2>&1
	eventually grep -q started jvm.out
}

attach_for_a_moment() {
	run -0 --separate-stderr flameagent attach -q -F 499 -d 700ms -o out.folded "$@"
}

@test "a JavaScript recursion 2,000 deep arrives whole and named" {
	need node
	profile node "$SOURCES/chain.js" 2000 500
	[[ $output == started && -z $(other_messages) ]]
	hottest_is "^[^;]*;_start;.*;$JS_CHAIN"
	[[ $(deepest 'descend ') == 2000 ]]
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

@test "nodes that are gone before we hear of them leave nothing either" {
	need node
	mkdir -p one/two
	# Node 18 makes its code executable over and over, which would fill the ring while we are stopped.
	FLAMEAGENT_TEST_LIMITS+=,side-band=4194304
	# shellcheck disable=SC2016 # for the inner shell
	with_own_tmp ./flameagent run -q -o out.folded \
		sh -c 'kill -STOP $PPID; node -e 1; cd one/two && node -e 1; kill -CONT $PPID'
	nothing_is_left
}

@test "a script's own --log-level or --profile does not keep V8's log" {
	need node
	with_own_tmp ./flameagent run -q -o out.folded node chain.js 3 50 --log-level=info --profile prod
	nothing_is_left
}

@test "a map and a log that the user asked for stay, and so do older logs" {
	need node
	touch isolate-0x1-1-v8.log
	with_own_tmp ./flameagent run -q -o out.folded node --perf-basic-prof --prof chain.js 3 50
	compgen -G 'tmp/perf-*.map'
	[[ $(compgen -G 'isolate-*-v8.log' | wc -l) == 2 ]]
}

@test "in a folder that is read-only, V8's log stays out of the command's output" {
	need node
	mkdir locked
	lock='mount -t tmpfs -o ro none locked && cd locked && exec ../flameagent run -q -o ../out.folded'
	run -0 --separate-stderr with_own_tmp sh -c "$lock node ../chain.js 3 500"
	[[ $output == started && -z $(other_messages) ]]
	hottest_is "$JS_CHAIN"
	run -0 --separate-stderr with_own_tmp sh -c "$lock env node ../chain.js 3 200"
	[[ $output == started && $stderr == *"${NODE_FLAGS[*]}"* ]]
	nothing_is_left
}

@test "--no-runtime-flags leaves the command and its environment alone" {
	need node
	profile --no-runtime-flags env -u _
	[[ $output == "$(env -u _)" ]]
	profile --no-runtime-flags node "$SOURCES/chain.js" 3 1000
	hottest_is ';\[jit\]'
}

@test "attach to a node without a map says which flags to add" {
	need node
	background node "$SOURCES/chain.js" 3 60000 >node.out
	eventually test -s node.out
	attach_for_a_moment "$pid"
	[[ $(other_messages | wc -l) == 1 && $(other_messages) == *"start it with ${NODE_FLAGS[*]}" ]]
}

@test "attach to a node with a map has names, and leaves the map" {
	need node
	background node "${NODE_FLAGS[@]}" "$SOURCES/chain.js" 3 60000 >node.out
	eventually test -s node.out
	attach_for_a_moment "$pid"
	rm "/tmp/perf-$pid.map"
	[[ -z $(other_messages) ]]
	hottest_is "$JS_CHAIN"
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

@test "a JVM below a wrapper has names, even if it is killed" {
	need java javac
	# shellcheck disable=SC2016
	run -137 --separate-stderr with_own_tmp ./flameagent run -q -o out.folded sh -c '
		java -XX:-Inline Chain 3 1000000 &
		for _ in $(seq 600); do grep -qs Chain.hot /tmp/perf-$!.map && break; sleep 0.1; done
		kill -KILL $!; wait $!'
	[[ $output == started ]]
	(($(total out.folded "Chain.hot$J") > 0))
	nothing_is_left
}

@test "attach asks a JVM for its names, without a trace" {
	start_jvm java -XX:+PreserveFramePointer -XX:-Inline -Xbatch
	eventually attach_sees_java_chain "$pid"
	[[ -z $(other_messages) && $(<jvm.out) == started && ! -e /tmp/perf-$pid.map && ! -e /tmp/.attach_pid$pid ]]
	kill "$pid" && { wait "$pid" || true; }
}

attach_sees_java_chain() {
	attach_for_a_moment "$1"
	(($(total out.folded "$JAVA_CHAIN") > 0))
}

@test "attach reaches a JVM of another user, in other pid, mount and user namespaces" {
	need java javac
	mkdir -m 1777 tmp && cp "$CLASSPATH"/*.class tmp
	start_jvm unshare --mount --pid --fork --kill-child --mount-proc \
		sh -c 'mount --bind tmp /tmp && cd /tmp && exec "$@"' - \
		setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL unshare --map-root-user \
		java -XX:+PreserveFramePointer -XX:-Inline -Xbatch -cp .
	eventually attach_sees_java_chain "$(pgrep -P "$pid")"
	[[ -z $(other_messages) && $(<jvm.out) == started && ! -e tmp/perf-1.map ]]
}

@test "a JVM without frame pointers earns a warning" {
	start_jvm java
	attach_for_a_moment "$pid"
	[[ $(other_messages) == *'start it with -XX:+PreserveFramePointer' ]]
	kill "$pid" && { wait "$pid" || true; }
}

@test "a JVM that would die of SIGQUIT, or print a thread dump, gets none" {
	echo -XX:+DisableAttachMechanism >flags
	for flags in -Xrs @flags '-Xrs -XX:+DisableAttachMechanism'; do
		# shellcheck disable=SC2086 # several flags
		start_jvm java -XX:+PreserveFramePointer $flags
		attach_for_a_moment "$pid"
		[[ $(<jvm.out) == started ]]
		[[ $flags == -Xrs || $(other_messages) == *'cannot get method names'*DisableAttachMechanism ]]
		kill -KILL "$pid" && { wait "$pid" || true; }
		rm -f "/tmp/.java_pid$pid" "/tmp/hsperfdata_root/$pid" jvm.out
	done
}

@test "a program that embeds a JVM and handles SIGQUIT itself gets none" {
	need javac
	build embeds_jvm
	background embeds_jvm "$(dirname "$(realpath "$(command -v javac)")")/../lib/server/libjvm.so" >jvm.out
	eventually grep -q started jvm.out
	attach_for_a_moment "$pid"
	[[ $(other_messages) == *'cannot get method names'* ]] || fail "$stderr"
	await_cpu "$pid" 50
	rm -f "/tmp/hsperfdata_root/$pid"
}

@test "a JVM is not made to write through a link in the place of its map" {
	start_jvm java -XX:+PreserveFramePointer
	echo precious >victim
	ln -s "$PWD/victim" "/tmp/perf-$pid.map"
	attach_for_a_moment "$pid"
	rm "/tmp/perf-$pid.map"
	[[ $(<victim) == precious && $stderr == *'not a regular file'* ]]
	kill "$pid" && { wait "$pid" || true; }
}

@test "the daemon asks a JVM for names only with --jvm-maps" {
	start_jvm java -XX:+PreserveFramePointer -XX:-Inline -Xbatch
	jvm=$pid
	background flameagent daemon -q --pid "$jvm" --dir plain --interval 1s
	eventually grep -qsF '[jit]' plain/latest.folded
	[[ ! -e /tmp/.java_pid$jvm ]]
	background flameagent daemon -q --pid "$jvm" --dir asking --interval 1s --jvm-maps
	eventually grep -qs Chain.hot asking/latest.folded
	kill "$pid" && wait "$pid"
	[[ ! -e /tmp/perf-$jvm.map ]]
	kill "$jvm" && { wait "$jvm" || true; }
}

@test "perf's recording of a jitdump is named without perf inject" {
	need node perf
	perf record -q -N --no-bpf-event -g -e cpu-clock -o perf.data node --perf-prof --interpreted-frames-native-stack \
		"$SOURCES/chain.js" 3 500
	flameagent convert -q -o out.folded perf.data
	hottest_is "$JS_CHAIN"
}
