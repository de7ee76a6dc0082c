# Shared by the tests that give our BPF programs to a guest's verifier.

# in_guest SERIES <SCRIPT: its output goes to "printed". It may call `verified PID`.
in_guest() {
	cp "$ROOT/tests/vm/verified" .
	# shellcheck disable=SC2016 # for the guest's shell
	{ echo 'set -e; PATH=$PWD:$PATH' && cat; } >job
	"$ROOT/tests/vm/run" "$1" bash job >printed || fail "$(cat printed)"
}

# check_verified LEAST: all programs loaded, they were that many, and each is far below the limit.
check_verified() {
	awk '/^verified_insns/ { print $2 }' printed | sort -n >counts
	echo "# verified instructions: $(xargs <counts)" >&3
	run -1 grep 'cannot load' printed
	(($(wc -l <counts) >= $1))
	within "$(tail -n 1 counts)" 1000 500000
}
