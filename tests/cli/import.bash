# Shared by the tests of the text importers: `load import`, after `load common`.

# folded [OPTION...] FILE: its stacks, with no kind suffixes. Warnings go to the file `warnings`.
folded() {
	flameagent convert -q --no-annotate -o - "$@" 2>warnings || fail "$(cat warnings)"
}

# gives EXPECTED [OPTION...] FILE
gives() {
	folded "${@:2}" >got.folded && diff <(printf '%s\n' "$1") got.folded
}

warned() {
	grep -qE -- "$1" warnings || fail "wanted a warning with /$1/, got: $(cat warnings)"
}

no_warning() {
	[[ ! -s warnings ]] || fail "wanted no warning, got: $(cat warnings)"
}

# rejects REGEX [OPTION...] FILE: one line of error, and no output.
rejects() {
	refuses 1 "$1" flameagent convert -o refused.folded "${@:2}" && [[ ! -e refused.folded ]]
}
