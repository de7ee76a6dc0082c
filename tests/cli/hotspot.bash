# Shared by the tests of the HotSpot walker. Each loops over $JDKS, and says on failure which it was.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and common.bash sets those

JDKS=${JDKS:-system}
SOURCES=$WORKLOADS/hotspot

setup_file() {
	command -v javac >/dev/null || return 0
	javac -Xlint:-options --release 8 -d "$BATS_FILE_TMPDIR" "$SOURCES"/*.java
}

setup() {
	need_root
	need java javac
	cd "$BATS_TEST_TMPDIR" || return
	export CLASSPATH=$BATS_FILE_TMPDIR
	unset JAVA_TOOL_OPTIONS
}

# use_jdk NAME: sets $jdk_home and $release.
use_jdk() {
	local java=$TOOLS/$1/bin/java
	[[ $1 != system ]] || java=$(command -v java)
	need "$java"
	jdk_home=$(dirname "$(dirname "$(realpath "$java")")")
	release=$("$java" -version 2>&1 | sed -En '1s/[^"]*"(1[.])?([0-9]+).*/\2/p')
}

# start COMMAND...: a JVM, which has printed "started" when this returns. Sets $jvm.
start() {
	echo "$*"
	: >jvm.out
	background "$@" >jvm.out 2>&1
	jvm=$pid
	eventually grep -q started jvm.out
}

start_jvm() {
	start "$jdk_home/bin/java" -XX:-UsePerfData -Xmx256m "$@"
}

stop_jvm() {
	kill -KILL "$jvm"
	wait "$jvm" 2>/dev/null || true
}

# start_agent OPTION...: attaches to $jvm, and sets $agent.
start_agent() {
	background flameagent attach -q -o all.folded "$@" "$jvm" 2>agent.err
	agent=$pid
	eventually is_sampling "$agent"
}

# Leaves the stacks in out.folded, without kernel frames and annotations. all.folded has those.
stop_agent() {
	kill -INT "$agent" 2>/dev/null || true
	wait "$agent"
	! grep -v "${may_warn:-^$}" agent.err || fail "the agent warned" || return
	sed -E 's/(;[^;]*_\[k\])+ / /; s/_\[[ji]\]//g' all.folded >out.folded
}

# sample MILLISECONDS OPTION...: profiles that much of the JVM's CPU time, however busy the machine is.
sample() {
	start_agent "${@:2}"
	await_cpu "$jvm" "$1"
	stop_agent
}

# report WHAT VALUE: prints it if $REPORT is set.
report() {
	[[ -z ${REPORT-} ]] || echo "# JDK $release: $1: $2" >&3
}

# at_least PERCENT WHAT REGEX [FILE]: the share of the stacks that match.
at_least() {
	local value
	value=$(share "${4:-out.folded}" "$3")
	report "$2" "$value% of $(total "${4:-out.folded}")"
	within "$value" "$1" 100 || fail "$2: $(sed 's/ [0-9]*$//' "${4:-out.folded}" | grep -Ev "$3" | cut -c -600 | head)"
}

# Keeps the stacks of the thread that runs main(), of a profile grouped by thread.
keep_main_thread() {
	sed -i '/^main;/!d' out.folded
	(($(total out.folded) >= 100)) || fail "too few samples: $(cut -c -200 all.folded | head)"
}
