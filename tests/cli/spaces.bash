# For the tests that profile tests/workloads/spaces.c: `load spaces`, after `load common`.

BUILT=$BATS_FILE_TMPDIR

# build_spaces OUTPUT FUNCTION [FLAG...]: a copy that works in FUNCTION.
build_spaces() {
	cc -D_GNU_SOURCE -O1 -fno-omit-frame-pointer -pthread -DWORK="$2" "${@:3}" -o "$1" \
		"$WORKLOADS/spaces.c"
}

# Programs and libraries in $BUILT. Each pair has different functions at the very same addresses.
build_spaces_pairs() {
	local name
	for name in alpha omega; do
		build_spaces "$BUILT/$name" "${name}_work" -no-pie
		build_spaces "$BUILT/lib$name.so" "${name}_plug" -shared -fPIC
	done
}

# absent FILE REGEX: there are stacks, and none matches.
absent() {
	[[ -s $1 ]] || fail "$1 has no stacks" || return
	(($(total "$1" "$2") == 0)) || fail "unwanted: $(grep -aE -m 3 "$2" "$1")"
}

# mostly FILE REGEX [PERCENT]: at least that much (80) of the profile matches.
mostly() {
	within "$(share "$1" "$2")" "${3:-80}" 100 || fail "for /$2/ in: $(head -c 3000 "$1")"
}

# halves FILE REGEX REGEX: each matches about half of the profile.
halves() {
	mostly "$1" "$2" 30
	mostly "$1" "$3" 30
}
