# For the tests of V8's frames. NODES lists the versions: names in $TOOLS, or "system".
# shellcheck disable=SC2034,SC2154

SCENES=$WORKLOADS/v8/scenes.js
PLACE='[^;]*scenes\.js:[0-9]+:[0-9]+'
JS="${PLACE}_\[[ij]\]"

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	unset NODE_OPTIONS
}

# on_each_node FUNCTION: calls it with $node set.
on_each_node() {
	local name
	for name in ${NODES:-system}; do
		node=$TOOLS/$name/bin/node
		[[ $name != system ]] || node=node
		need "$node"
		echo "on $name:"
		"$1"
	done
}

# start COMMAND...: sets $target, and waits until that has created ./ready.
start() {
	rm -f ready go
	background "$@"
	target=$pid
	eventually test -e ready
}

# watch [OPTION...]: attaches to $target, into out.folded, and returns once that samples.
watch() {
	background flameagent attach -F 997 -o out.folded "$@" "$target" 2>log
	agent=$pid
	eventually is_sampling "$agent"
}

# sample MILLISECONDS [OPTION...]: profiles that much of the CPU time of $target, and ends it.
sample() {
	watch "${@:2}"
	await_cpu "$target" "$1"
	kill -INT "$agent"
	wait "$agent" || fail "$(cat log)"
	kill -KILL "$target"
}

# mostly REGEX WHOLE PERCENT: of the samples that match WHOLE, so many match REGEX.
mostly() {
	local part all
	part=$(total out.folded "$1") all=$(total out.folded "$2")
	echo "$part of $all match $1"
	((all >= 20 && 100 * part >= $3 * all)) || fail "$(grep -E "$2" out.folded | grep -Ev "$1" | rev | cut -c-300 | rev | head -n 5)"
}

TINY_CALLS='^;main(;round(;(one|two)(;leaf)?)?)?$'

# Leaves in out.folded the bare names of the functions of tiny_calls.js.
keep_tiny_calls() {
	awk -F ';' '{ stack = ""
		for (i = 1; i <= NF; i++) if ($i ~ /^[a-z]+ [^ ]*tiny_calls.js/) stack = stack ";" substr($i, 1, index($i, " ") - 1)
		sub(/.* /, ""); print stack, $0 }' "$1" >kept.folded
	mv kept.folded out.folded
}
