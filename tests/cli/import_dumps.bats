#!/usr/bin/env bats
# Thread dumps: those of jstack, gdb and eu-stack on programs that we start, and what files do to them.
# shellcheck disable=SC2154 # common.bash sets $pid

load common
load import

JDKS=${JDKS:-system}
KILN='(anonymous namespace)::Kiln<void (*)(int)>'
HEADING='"main" #1 prio=5 os_prio=0 tid=0x00007f00 nid=0x29 runnable'

start_stuck() {
	need_root
	need g++ "$1"
	g++ -g -o stuck "$WORKLOADS/dumps/stuck.cc"
	background ./stuck >started
	eventually grep -q started started
	eventually all_asleep "$pid"
}

backtrace() {
	gdb -nx -batch -iex 'set debuginfod enabled off' "$@" 2>&1
}

@test "gdb: each thread of each dump is a sample, however it was printed" {
	start_stuck gdb
	backtrace -p "$pid" -ex 'thread apply all bt' -ex 'echo NEXT\n' -ex 'set width 40' -ex bt \
		-ex 'thread 2' -ex 'thread apply all bt full' -ex 'generate-core-file core' >both
	sed /^NEXT/q both >first
	flameagent convert -q --group-by thread -o first.folded first
	[[ $(total first.folded) == 3 ]]
	grep -F ";glaze;inlined_[i];compare;$KILN::operator<;$KILN::operator();wait_here;" first.folded | grep '^a_"b"_(c);'
	grep -E ';interrupt;[^[]*;<signal handler called>;on_signal;wait_here;' first.folded
	folded --lines --where "tid=$pid" first | grep -E '^main \(.*/stuck.cc:[0-9]+\);'

	gives "$(folded --lines first | sed 's/1$/2/')" --lines both
	no_warning
	backtrace stuck core -ex 'thread apply all bt' | gives "$(folded first)" -
}

@test "gdb: pstack's stacks with no heading, wrapped frames, and code with no symbols" {
	cat >in <<-'END'
		#0  0x00007f00 in ?? () from /lib64/libc.so.6
		#1  0x00004011 in std::function<void ()>::operator()() const ()
		#2  0x00004012 in ?? ()
		#3  0x00004013 in glaze
		    (heat=900,
		    door=0x4020 "shut) at a.c:1")
		    at kiln.c:7
		#4  0x00004014 in main ()
		   from /bin/kiln
	END
	cat in in | gives 'main;glaze (kiln.c:7);[unknown];std::function<void ()>::operator()() const;[libc.so.6] 2' --lines -
	no_warning
}

@test "gdb: a terminal's colours and a web page's spaces are no part of a name" {
	printf '#0 \302\240\033[34m0x4010\033[m in \033[33mmain\033[m () at \033[32mk.c\033[m:9\r\n' >in
	gives 'main (k.c:9) 1' --lines in
}

@test "gdb: a stack that stops early, lacks lines or is cut short is marked" {
	local leaf=$'#0  spin () at k.c:4\n#1  0x4011 in glaze () at k.c:8\n'
	gives '[truncated];glaze;spin 1' - <<<"$leaf(More stack frames follow...)"
	gives '[truncated];glaze;spin 1' - <<<"${leaf}Backtrace stopped: previous frame inner to this frame"
	gives '[truncated];glaze;spin 1' - <<<"$leaf#3  0x4012 in main () at k.c:9"
	warned 'skipped 1 unreadable line, at line 3'
	printf %s "$leaf#2  0x4012 in ma" | gives '[truncated];[unknown];glaze;spin 1' -
	warned 'cut short in line 3'
	printf %s "$leaf#2  0x4012 in main ()" | gives 'main;glaze;spin 1' -
	no_warning
}

@test "eu-stack: with and without its options" {
	start_stuck eu-stack
	eu-stack -p "$pid" >plain
	cat plain plain | folded --group-by pid,tid - >out
	[[ $(total out) == 6 ]]
	grep -E "^$pid;$pid;_start;.*;main;pause 2" out
	grep -F "glaze(void*);compare();$KILN::operator<(int) const;" out
	eu-stack -r -p "$pid" | folded - | grep -F "glaze;compare;$KILN::operator<;"

	eu-stack -v -b -l -p "$pid" | flameagent convert -q --lines -o out.folded -
	grep -E ';glaze \([^;]*stuck.cc:[0-9]+\);inlined \([^;]*\)_\[i\];compare ' out.folded
	eu-stack -q -m -p "$pid" | folded - | grep -Fx '[stuck];[libc.so.6];[libc.so.6];[stuck];[libc.so.6] 1'
	eu-stack -n 2 -p "$pid" &>short || true
	gives $'[truncated];wait_here();pause 2\nmain;pause 1' short
}

@test "eu-stack: a recursion is not inlining, and half a name is not shown" {
	printf 'TID 7:\n#0  0x10 inner\n#1  0x10 outer\n#2  0x10 inner\n#3  0x10 outer\n#4  0x20 start_thr' >in
	[[ $(flameagent convert -q -o - in 2>warnings) == '[truncated];outer;inner_[i];outer;inner_[i] 1' ]]
	warned 'cut short in line 6'
}

@test "jstack, jcmd and SIGQUIT give the same stacks on each JDK" {
	need java javac
	javac -Xlint:-options --release 8 -d . "$WORKLOADS/dumps/Deadlocked.java"
	for jdk in $JDKS; do
		java=$TOOLS/$jdk/bin/java
		[[ $jdk != system ]] || java=$(command -v java)
		need "$java"
		echo "$jdk"
		bin=$(dirname "$(realpath "$java")")
		bin=${bin/jre\/bin/bin}
		: >log
		background "$java" Deadlocked >log 2>&1
		eventually grep -q started log
		"$bin/jstack" -l "$pid" >dumps
		"$bin/jcmd" "$pid" Thread.print >>dumps
		kill -QUIT "$pid"
		eventually grep -q '^Heap' log
		kill -KILL "$pid"

		grep -q 'Java-level deadlock' log
		cat log >>dumps
		folded --lines --where state=BLOCKED --group-by thread dumps >out
		no_warning
		[[ $(total out) == 6 ]]
		# shellcheck disable=SC2016 # the dollars are Java's
		grep -E '^left_"λ";java.lang.Thread.run .*;Deadlocked\$\$Lambda.run;.*;Deadlocked.lock \(Deadlocked.java:[0-9]+\) 3$' out
		folded --where thread=main dumps | grep -F '[truncated];Deadlocked.descend;' >out
		[[ $(total out) == 3 ]]
	done
}

@test "jstack: a logger's prefix on each line changes nothing" {
	sed 's/^/Jan  1 12:00:01 kiln java[7]: /; s/ $//' "$DATA/text/jstack-25.txt" >in
	gives "$(folded --group-by thread,tid "$DATA/text/jstack-25.txt")" --group-by thread,tid in
	no_warning
	sed 's/^Full/half a line of the log: &/' "$DATA/text/jstack-25.txt" >in
	gives "$(folded "$DATA/text/jstack-25.txt")" in
}

@test "jstack: a virtual thread stands on its carrier" {
	folded --where thread=ForkJoinPool-1-worker-1 --group-by tid "$DATA/text/jstack-25.txt" >out
	grep -E '^ForkJoinPool-1-worker-1-2542;java.util.concurrent.ForkJoinWorkerThread.run;.*Continuation.run;.*;Virtual.descend;Virtual.spin 1$' out
}

@test "jstack: the log's lines amid a thread are counted, and never become frames" {
	local leaf=$HEADING$'\n\tat K.spin(K.java:3)\n' root=$'\tat K.main(K.java:9)\n'
	gives 'main-41;K.main;K.spin 1' --group-by tid - <<<"${leaf}INFO the door is shut"$'\n'"$root"
	warned 'skipped 1 unreadable line, at line 3'
	gives '[truncated];K.spin 1' - <<<"${leaf}java.io.IOException: hot"$'\n\tat K.other(K.java:5)\n'"$root"
	gives '[truncated];K.spin 1' - <<<"${leaf%$'\n'}"
	warned 'cut short in line 2'
	rejects 'no thread of a HotSpot dump has Java frames' - <<<"$HEADING"
}
