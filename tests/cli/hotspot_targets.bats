# The HotSpot walker under each command, and on JVMs that are hard to reach or unknown.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # names have dollars, and the helpers set variables
load common
load hotspot

CHAIN=';Recursion.main;Recursion.descend;Recursion.descend;Recursion.descend;Recursion.spin'

@test "a JVM with a stripped libjvm, in a container, as another user, is left untouched" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		library=$(realpath "$(find -L "$jdk_home" -path '*/server/libjvm.so' | head -n 1)")
		rm -rf tmp && mkdir -m 1777 tmp && cp "$CLASSPATH"/*.class tmp
		strip -o libjvm.so "$library"
		start unshare --mount --pid --fork --kill-child --mount-proc sh -c \
			'mount --bind libjvm.so "$0" && mount --bind tmp /tmp && cd /tmp && exec "$@"' "$library" \
			setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL \
			"$jdk_home/bin/java" -XX:-UsePerfData -cp . Recursion 3
		outer=$jvm
		jvm=$(pgrep -P "$outer")
		sample 400 -F 999 --group-by thread
		jvm=$outer
		stop_jvm
		keep_main_thread
		at_least 90 "in a container" "$CHAIN"
		[[ $(<jvm.out) == started && -z $(find tmp -mindepth 1 ! -name '*.class') ]]
	done
}

@test "a JVM that is killed keeps its names" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm Recursion 3
		start_agent -F 999
		await_cpu "$jvm" 1500
		stop_jvm
		stop_agent
		grep Recursion out.folded >java.folded
		at_least 90 "after the JVM's end" "$CHAIN" java.folded
	done
}

@test "the daemon names Java frames" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm Recursion 3
		background flameagent daemon -q --pid "$jvm" --dir "$jdk" --interval 1s
		eventually grep -qsE "${CHAIN//;/[^;]*;}" "$jdk/latest.folded"
		kill "$pid" && wait "$pid"
		stop_jvm
	done
}

@test "the perf engine walks Java frames too" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm Recursion 3
		sample 400 -F 499 --engine perf
		stop_jvm
		(($(total out.folded "$CHAIN") > 0))
	done
}

@test "--raw-names keeps the JVM's spelling, and --no-inline the compiled methods alone" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm -Xbatch Split
		sample 200 -F 999 --raw-names
		grep -qE ';Split\$\$Lambda[$+][^;]*\.run\(\)V;' out.folded
		grep -q 'Split[^;]*_\[i\]' all.folded
		sample 200 -F 999 --no-inline
		stop_jvm
		grep -q 'Split[^;]*_\[j\]' all.folded
		run -1 grep 'Split[^;]*_\[i\]' all.folded
	done
}

@test "a JVM that is not HotSpot gets one warning" {
	cc -shared -x c -o libjvm.so - <<<'int JNI_CreateJavaVM(void) { return 0; }'
	build split
	run -0 --separate-stderr flameagent run -q -o out.folded env LD_PRELOAD="$PWD/libjvm.so" split calls 0.5
	[[ ${#stderr_lines[@]} == 1 && $stderr == *"libjvm.so lacks HotSpot's tables" ]]
}

@test "a HotSpot newer than we know gets one warning, and no Java frames" {
	use_jdk system
	start_jvm Recursion 3
	python3 "$SOURCES/set_release.py" "$jvm" 99
	run -0 --separate-stderr flameagent attach -q --no-runtime-flags -F 499 -d 300ms -o out.folded "$jvm"
	[[ $(grep -c 'it runs HotSpot 99, and we can walk only 8 to 25' <<<"$stderr") == 1 ]]
	run -1 grep Recursion out.folded
}
