# Java stacks of a JVM that was started before we attach, with no flag for our sake.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # names have dollars, and the helpers set variables
load common
load hotspot

# keep_frames REGEX FILE: drops all other frames but the root.
keep_frames() {
	awk -F ';' -v regex="$1" '{ count = $NF; sub(/.* /, "", count); sub(/ [0-9]+$/, ""); stack = $1
		for (i = 2; i <= NF; i++) if ($i ~ regex) stack = stack ";" $i
		print stack, count }' "$2" >kept.folded
	mv kept.folded "$2"
}

# check_depth DEPTH PERCENT WHAT: only at the bottom is the depth known. A sample on the way there
# can weigh several percent, since deep walks skip ticks.
check_depth() {
	fold_recursion 'Recursion[.]descend' out.folded >short.folded
	at_least 70 "$3, at the bottom" ';Recursion.spin' short.folded
	grep Recursion.spin short.folded >bottom.folded
	# On a busy machine, some are cut while the agent first learns the code.
	at_least 90 "$3, whole" '^main;[^[]' bottom.folded
	grep '^main;[^[]' bottom.folded >whole.folded
	at_least "$2" "$3" ";Recursion.main;descend[*]$1;Recursion.spin" whole.folded
}

@test "a recursion 2,000 deep is exact, interpreted, under C1 and by default" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		for mode in -Xint -XX:TieredStopAtLevel=1 -Xmixed; do
			start_jvm "$mode" Recursion 2000
			sample 700 -F 499 --group-by thread
			stop_jvm
			keep_main_thread
			check_depth 2000 99 "2,000 deep, $mode"
		done
	done
}

@test "a recursion 10,000 deep arrives whole" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm -Xss16m Recursion 10000
		sample 900 -F 199 --group-by thread
		stop_jvm
		keep_main_thread
		check_depth 10000 95 "10,000 deep"
	done
}

@test "javac's samples reach main and are named, under each collector" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		for collector in G1 Parallel Z; do
			[[ $collector != Z ]] || ((release > 8)) || continue
			start_jvm -XX:+UnlockExperimentalVMOptions "-XX:+Use${collector}GC" Compile -d . "$SOURCES"/*.java
			sample 3000 -F 1999 --group-by thread
			stop_jvm
			# ZGC may have moved the name "main".
			[[ $collector != Z ]] || sed -i 's/^java;/main;/' out.folded
			keep_main_thread
			at_least 99.5 "javac reaches main, $collector" ';Compile[.]main(;|$)'
			named=$(awk -F ';' '{ count = $NF; sub(/.* /, "", count)
				all += count * gsub(/;(com\.sun|java|jdk|sun)\./, ""); unnamed += count * gsub(/\[jit\]/, "") }
				END { print 100 * all / (all + unnamed) }' out.folded)
			report "javac's frames named, $collector" "$named%"
			within "$named" 99.9 100
		done
	done
}

@test "off CPU, waiting threads have the names, frames and lines that jstack shows" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start "$jdk_home/bin/java" -Xbatch -Dfile.encoding=UTF-8 Parked
		start_agent --off-cpu --lines --group-by thread
		sleep 1
		stop_agent
		"$jdk_home/bin/jstack" "$jvm" >jstack.txt
		kill "$jvm"
		run -0 python3 "$BATS_TEST_DIRNAME/compare_jstack.py" jstack.txt out.folded waiter-
		report "threads equal to jstack's" "$output of 3"
		[[ $output == 3 ]]
		grep -q '^waiter-.*;Parked[^;]*_\[[ji]\];' all.folded
	done
}

@test "a split of 60, 30 and 10% is found, below a lambda with a lasting name" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm Split
		sample 1500 -F 3999 --group-by thread
		stop_jvm
		keep_main_thread
		for part in sixty:60 thirty:30 ten:10; do
			value=$(share out.folded ";Split.main;Split[$][$]Lambda.run;Split.lambda[$]main[$]0;Split.${part%:*}(;|$)")
			report "share of ${part%:*}" "$value%"
			within "$value" $((${part#*:} - 3)) $((${part#*:} + 3))
		done
	done
}

# Whether the agent has a second program for perf events: the copy that walks Java.
walks_in_the_kernel() {
	(($(cat /proc/"$agent"/fdinfo/* 2>/dev/null | grep -c '^prog_type:.7$') >= 2))
}

# check_churn CLASS JVM-OPTION...
check_churn() {
	local chain='(;Churn.viaX)?(;ChurnX.applyAsLong)?(;ChurnX.middle)?(;ChurnX.leaf)?'

	start_jvm -Xbatch -XX:+UseSerialGC -XX:ReservedCodeCacheSize=3m "${@:2}" Churn "$CLASSPATH" "$1"
	start_agent -F 1999 --group-by thread
	eventually walks_in_the_kernel
	await_cpu "$jvm" 200
	touch churn
	await_cpu "$jvm" 2000
	stop_agent
	rm churn
	stop_jvm
	keep_main_thread

	grep -E 'Churn[AB][.](applyAsLong|middle|leaf)' out.folded | sed -E 's/^main;.*;Churn.main;/main;/' >churn.folded
	(($(total churn.folded ChurnA.leaf) > 50 && $(total churn.folded ChurnB.leaf) > 50))
	at_least 95 "whole under churn" '^main;Churn.via.;Churn..applyAsLong(;Churn..middle(;Churn..leaf)?)?(;|$)' churn.folded

	# A stack that ends in the JVM's own code may have been copied, and walked after its class went.
	sed -Ei '/;Churn[AB][.].*(::|\[libjvm)/d' churn.folded
	# What could not be read in time is marked, and may stand for any of the frames.
	keep_frames '^Churn' churn.folded
	at_least 100 "possible under churn" "^main(${chain//X/A}|${chain//X/B})\$" churn.folded
}

@test "code and classes that are freed and reused lend no name" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		check_churn ChurnA
	done
}

@test "a method in the end of a freed one's block gets neither its name nor its frame size" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		may_warn='generated code has no names' check_churn ChurnU -XX:-Inline -XX:TieredStopAtLevel=1
	done
}

CALLS='Calls.main(;Calls.round(;Calls.One.take(;Calls.leaf)?|;Calls.Two.take(;Calls.interpreted(;Calls.wide)?)?|;Calls.Three.take)?)?'

@test "prologues, epilogues, adapters and dispatch stubs keep their callers" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		for mode in -Xint -XX:TieredStopAtLevel=1 -XX:-TieredCompilation; do
			start_jvm "$mode" -Xbatch -XX:-Inline -XX:CompileCommand=exclude,Calls::interpreted Calls
			sample 400 -F 4999 --group-by thread
			stop_jvm
			keep_main_thread
			keep_frames '^(Calls[.$]|.truncated)' out.folded
			at_least 99.5 "tiny calls, $mode" "^main;$CALLS\$"
			at_least 100 "tiny calls are right or cut, $mode" "^main;($CALLS\$|.truncated)"
		done
	done
}

@test "a thread on its way into or out of a safepoint keeps every caller, or is cut" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		for pointer in -XX:{-,+}PreserveFramePointer; do
			start_jvm "$pointer" -XX:TieredStopAtLevel=1 -Xbatch -XX:-Inline Polls
			sample 1500 -F 4999 --group-by thread
			stop_jvm
			keep_main_thread
			keep_frames '^(Polls[.]|.truncated)' out.folded
			at_least 75 "polls, $pointer" '^main;Polls.main;Polls.spin$'
			at_least 100 "polls are right or cut, $pointer" '^main;(Polls.main;Polls.spin$|.truncated)'
		done
	done
}

@test "a collector's barrier in an adapter keeps its caller" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		((release >= 17)) || continue
		"$jdk_home/bin/java" -XX:+UseShenandoahGC -version || skip "needs a JDK with Shenandoah"
		start_jvm -XX:+UseShenandoahGC -Xbatch -XX:-Inline -XX:CompileCommand=exclude,Calls::interpreted Calls
		sample 400 -F 4999 --group-by thread
		stop_jvm
		keep_main_thread
		keep_frames '^(Calls[.$]|.truncated)' out.folded
		at_least 99.5 "tiny calls under Shenandoah" "^main;$CALLS\$"
	done
}

@test "String.indexOf, which moves the stack pointer, keeps its callers" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm -Xbatch -XX:-TieredCompilation -XX:CompileCommand='dontinline,Search::*' Search
		sample 400 -F 4999 --group-by thread
		stop_jvm
		keep_main_thread
		keep_frames '^(Search[.]|.truncated)' out.folded
		at_least 30 "in indexOf" ';Search.any$'
		at_least 99.5 "indexOf" '^main;Search.main(;Search.round(;Search.any|;Search.fixed)?)?$'
	done
}

@test "the stubs for ciphers, digests, numbers and arrays keep their callers" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm -Xbatch Intrinsics
		sample 1500 -F 1999 --group-by thread
		stop_jvm
		keep_main_thread
		at_least 5 "in stubs" ';StubRoutines'
		at_least 99 "intrinsics" ';Intrinsics.main(;|$)'
	done
}

@test "C1's stubs for monitors keep their callers" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm -XX:TieredStopAtLevel=1 -Xbatch -XX:-Inline -XX:CompileCommand=exclude,Monitors::main Monitors
		sample 400 -F 4999 --group-by thread
		stop_jvm
		keep_main_thread
		grep -i monitorexit out.folded >exits.folded
		keep_frames '^(Monitors[.$]|.truncated)' exits.folded
		(($(total exits.folded) >= 50))
		at_least 99.5 "monitorexit" '^main;Monitors.main;Monitors.round;Monitors.locked$' exits.folded
	done
}

@test "stubs that unwind an exception keep their callers" {
	local java='Throws.main(;Throws.round(;Throws.outer(;Throws.inner)?)?)?'
	for jdk in $JDKS; do
		use_jdk "$jdk"
		for mode in -XX:TieredStopAtLevel=1 -XX:-TieredCompilation; do
			start_jvm "$mode" -Xbatch -XX:-Inline -XX:CompileCommand=exclude,Throws::main Throws
			sample 400 -F 4999 --group-by thread
			stop_jvm
			keep_main_thread
			grep -E 'unwind_exception|rethrow' out.folded >stubs.folded
			keep_frames '^(Throws[.]|.truncated)' stubs.folded
			(($(total stubs.folded) >= 50))
			at_least 85 "unwinding, $mode" '^main;Throws.main;Throws.round(;Throws.outer)?$' stubs.folded
			keep_frames '^(Throws[.]|.truncated)' out.folded
			at_least 100 "exceptions are right or cut, $mode" "^main;($java\$|.truncated)"
		done
	done
}

@test "an exception's stub that has no frame skips no compiled caller" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		for flags in {-XX:TieredStopAtLevel=1,-XX:-TieredCompilation}' '-XX:{-,+}PreserveFramePointer; do
			start_jvm "${flags% *}" "${flags#* }" -Xbatch -XX:-Inline Throws
			sample 400 -F 4999 --group-by thread
			stop_jvm
			keep_main_thread
			sed -Ei '/exception_from_callee|unwind_exception|rethrow|ExceptionBlob/!d' out.folded
			keep_frames '^(Throws[.]|.truncated)' out.folded
			at_least 100 "exception stubs, $flags" '^main;(Throws.main;Throws.round|.truncated)'
		done
	done
}

@test "a thread whose name ZGC has moved gets no other string for a name" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		((release > 8)) || continue
		start_jvm -XX:+UnlockExperimentalVMOptions -XX:+UseZGC -Xmx64m Movers
		sample 2000 -F 999 --group-by thread
		stop_jvm
		grep -a Movers.work out.folded >movers.folded
		grep -q '^mover-with-a-long-name-[0-9]' movers.folded
		at_least 100 "threads under ZGC" '^mover-with-a-lo(ng-name-[0-9]+)?;' movers.folded
	done
}

@test "the JVM's own methods behind a method handle are named" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		start_jvm -Xbatch -XX:-Inline Handles
		sample 500 -F 1999 --group-by thread
		stop_jvm
		keep_main_thread
		grep -q ';java.lang.invoke.MethodHandle.invokeBasic ' out.folded
		within "$(share out.folded '\[jit\]')" 0 1
	done
}

@test "native frames lie between Java frames, both ways through JNI" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		c++ -O2 -shared -fPIC -I "$jdk_home/include" -I "$jdk_home/include/linux" -o native.so "$SOURCES/native.cc"
		for mode in -Xint -Xbatch; do
			start_jvm "$mode" Native "$PWD/native.so"
			sample 400 -F 999 --group-by thread
			stop_jvm
			keep_main_thread
			grep ';burn ' out.folded >burn.folded
			at_least 100 "JNI, $mode" '^main;[^[].*;Native.main;Native.down;Java_Native_down;.*;Native.up;Native.spin;Java_Native_spin;burn$' burn.folded
		done
	done
}

@test "a virtual thread has its mounted frames, and is cut where the rest is on the heap" {
	for jdk in $JDKS; do
		use_jdk "$jdk"
		((release >= 21)) || continue
		for how in stays yields; do
			start_jvm Virtual "$how"
			may_warn='are cut' sample 300 -F 999 --group-by none
			stop_jvm
			grep Virtual.spin out.folded >"$how.folded"
		done
		at_least 99 "virtual thread" '^[^[].*Continuation.run;.*;Virtual.lambda[^;]*(;Virtual.descend)+;Virtual.spin' stays.folded
		at_least 100 "resumed virtual thread" '^\[truncated\](;Virtual.descend)*;Virtual.spin' yields.folded
	done
	[[ -e stays.folded ]] || skip "needs JDK 21 or later in JDKS"
}
