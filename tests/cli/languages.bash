# For the tests that run tests/workloads/languages: `load languages`, after `load names`.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets those

J='_\[j\]'
JS_CHAIN="outer [^;]*chain.js:19:15$J;(descend [^;]*$J;)+hot [^;]*chain.js:6:13$J"
JAVA_CHAIN="(Chain.descend$J;)+Chain.hot$J\$"

setup_file() {
	if command -v javac >/dev/null; then
		javac -d "$BATS_FILE_TMPDIR" "$SOURCES/Chain.java"
		chmod a+rx "$BATS_FILE_TMPDIR" "$BATS_RUN_TMPDIR" "$(dirname "$BATS_FILE_TMPDIR")"
	fi
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	export CLASSPATH=$BATS_FILE_TMPDIR
	unset NODE_OPTIONS JAVA_TOOL_OPTIONS
}

profile() {
	run -0 --separate-stderr flameagent run -q -o out.folded "$@"
}

# with_own_tmp COMMAND...: its /tmp is ./tmp, so all that is left there can be seen.
with_own_tmp() {
	mkdir -p -m 1777 tmp
	cp -L "$FLAMEAGENT" "$SOURCES/chain.js" "$CLASSPATH"/*.class . 2>/dev/null || true
	# shellcheck disable=SC2016 # for the inner shell
	CLASSPATH=. unshare --mount sh -c 'mount --bind . /mnt && mount --bind tmp /tmp && cd /mnt && exec "$@"' - "$@"
}

nothing_is_left() {
	run -0 find . -name 'perf-*' -o -name '*v8.log' -o -name '.attach_pid*' -o -name '.java_pid*' -o -name 'flameagent-*'
	[[ -z $output ]] || fail "left behind: $output"
}

# deepest NAME: the most frames of that function in one stack.
deepest() {
	awk -F ";$1" 'NF > most { most = NF } END { print most - 1 }' out.folded
}
