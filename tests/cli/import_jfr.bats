#!/usr/bin/env bats
# JFR recordings: those of real JDKs beside `jfr print`, and made-up ones for what is rare.

load common
load import

JDKS=${JDKS:-system}
KILN=$DATA/jfr/kiln.jfr
JAVA_STACK='kiln.Kiln.main;kiln.Kiln.gl🔥ze'

made_up() {
	python3 "$BATS_TEST_DIRNAME/write_jfr.py" "$1" >in.jfr
}

# patched OFFSET BYTES: in.jfr is the kiln with those bytes there.
patched() {
	cp "$KILN" in.jfr
	printf '%b' "$2" | dd of=in.jfr bs=1 seek="$1" conv=notrunc status=none
}

@test "each JDK's recording has the events that jfr print shows, and the names of a live JVM" {
	need java javac
	javac --release 11 -d . "$WORKLOADS/dumps/Recorded.java"
	for jdk in ${JDKS//jdk8/}; do
		java=$TOOLS/$jdk/bin/java
		[[ $jdk != system ]] || java=$(command -v java)
		need "$java"
		echo "$jdk"
		# The JDK's own reader rounds the rate of a faster clock.
		"$java" -XX:+UnlockExperimentalVMOptions -XX:-UseFastUnorderedTimeStamps \
			-XX:FlightRecorderOptions=stackdepth=12 -XX:CompileCommand=quiet \
			-XX:CompileCommand=dontinline,Recorded::descend Recorded in.jfr 2 150
		python3 "$BATS_TEST_DIRNAME/compare_jfr.py" "$(dirname "$(realpath "$java")")/jfr" in.jfr

		folded --group-by thread in.jfr >out
		warned 'cut off the roots of [0-9]+% of the stacks; record with .*stackdepth'
		# shellcheck disable=SC2016 # the dollars are Java's
		grep -F 'main;Recorded.main;Recorded$$Lambda.run;Recorded.lambda$main$0;Recorded.descend;' out
		folded -e monitor --group-by thread,class in.jfr | grep '^blocked_λ_🔥;java.lang.Object;.*;Recorded.enter '
		folded -e alloc --group-by class in.jfr | grep -F 'long[];Recorded.main;Recorded.allocate '
		folded -e park in.jfr | grep 'Recorded.contend;.*LockSupport.parkNanos;'
	done
}

@test "a recording of JDK 11, compressed, gives its stacks" {
	gives "$(<"$DATA/jfr/jdk11.expected")" "$DATA/jfr/jdk11.jfr.gz"
}

@test "frames have their kinds and lines, and samples their threads, in every encoding of strings" {
	made_up kiln
	cmp in.jfr "$KILN"
	flameagent convert --lines --group-by thread,tid -o out.folded in.jfr 2>messages
	diff - out.folded <<-END
		café;41;kiln.Kiln.main (:3);kiln.Kiln.gl🔥ze (:7)_[j] 2
		gc;42;kiln.Kiln.main (:4);write;vfs_write_[k] 1
	END
	grep 'showing cpu, and leaving out alloc (1 event), tlab (1 event), park (1 event)' messages
	gives $'[hidden] 2\nwrite 1' --only native in.jfr
}

@test "-e chooses events by our names or by their types, and never adds unlike ones" {
	gives "$JAVA_STACK 250000000" -e park "$KILN"
	gives "$JAVA_STACK 1" -e jdk.ThreadPark --weight samples "$KILN"
	no_warning
	gives "$JAVA_STACK 1" -e kiln.Firing "$KILN"
	gives "int[][];$JAVA_STACK $((1 << 62))" -e alloc --group-by class "$KILN"
	gives 'kiln.Kiln.main;write;vfs_write 1000' -e tlab "$KILN"
	rejects 'no samples of the event monitor; it has cpu \(3 events\), alloc' -e monitor "$KILN"
}

@test "times count from the first chunk's start, and a wait spans its duration" {
	gives 'kiln.Kiln.main;write;vfs_write 1' --slice 500ms..501ms "$KILN"
	gives "$JAVA_STACK 1" --slice 2.5s.. "$KILN"
	folded -e park --slice ..625ms "$KILN" >out
	within "$(total out)" 124000000 126000000
}

@test "what the JVM lost or left out is said, and CPU-time samples stand in for execution samples" {
	made_up lossy
	gives $'[unknown] 2\nkiln.Kiln.main;[unknown] 1\n'"$JAVA_STACK 1" in.jfr
	warned 'lacks the stack or a method of 2 events'
	warned 'dropped 2(.0)? KiB of events'
	warned 'lost 2,048 samples'
	folded --weight period in.jfr | grep -Fx "$JAVA_STACK 10000000"
}

@test "a recording that is cut short, or that the JVM did not finish, gives what it holds" {
	local all
	all=$(folded "$KILN")
	head -c -5 "$KILN" >in.jfr
	gives "$all" in.jfr
	warned 'the chunk at offset [1-9][0-9]* is cut short'
	head -c -100 "$KILN" | gives "$JAVA_STACK 1"$'\nkiln.Kiln.main;write;vfs_write 1' -
	head -c 500 "$KILN" >in.jfr
	rejects 'offset 0: the chunk is cut short, before the stacks' in.jfr
	patched 14 '\0\104'
	printf '\1' | dd of=in.jfr bs=1 seek=64 conv=notrunc status=none
	gives "$all" in.jfr
	warned 'the chunk at offset 0 is cut short'
}

@test "damage is refused with its place and cause" {
	patched 5 '\1'
	rejects 'offset 0: JFR version 1.1' in.jfr
	patched 56 '\0\0\0\0\0\0\0\0'
	rejects "offset 0: the chunk's header is damaged" in.jfr
	patched 71 '\177'
	rejects "offset 68: an event's size does not fit its chunk" in.jfr
	patched 72 '\2'
	rejects 'offset 0: the chunk has no metadata' in.jfr
	patched 77 '\11'
	rejects 'offset 78: the metadata is damaged' in.jfr
	patched "$(($(grep -abo kiln/Kiln "$KILN" | sed -n '1s/:.*//p') - 2))" '\11'
	rejects 'offset [0-9]+: a jdk.types.Symbol is damaged' in.jfr
	cat "$KILN" - <<<'and more' >in.jfr
	rejects "offset $(stat -c %s "$KILN"): no JFR chunk starts here" in.jfr
}

@test "metadata that gives a known type another shape is not read as the usual one" {
	made_up constant-frames
	gives '[unknown] 1' in.jfr
	made_up long-with-fields
	rejects 'offset [0-9]+: the type long is nested deeper' in.jfr
}

@test "what is past a limit is refused" {
	patched 11 '\1'
	rejects 'a chunk is larger than the limit of 1(.0)? GiB' in.jfr
	made_up nested
	rejects 'kiln.Nest is nested deeper than the limit' in.jfr
	made_up deep
	rejects 'offset [0-9]+: a stack is deeper than the limit' in.jfr
	made_up expanding
	rejects 'names expand past the limit' in.jfr
}
