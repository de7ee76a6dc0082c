# For the tests in arm64 guests. A job writes profiles into the test's folder, where they are judged.
# shellcheck disable=SC2034,SC2154

setup() {
	need qemu-system-aarch64 aarch64-linux-gnu-gcc cpio apt-get
	cd "$BATS_TEST_TMPDIR" || return
	mkdir bin
	aarch64-linux-gnu-strip -g -o bin/flameagent "$(dirname "$FLAMEAGENT")/arm64/flameagent"
}

# cross NAME SOURCE [FLAG...]: builds a workload for the guest's PATH.
cross() {
	aarch64-linux-gnu-gcc -D_GNU_SOURCE -O2 -pthread -o "bin/$1" "$WORKLOADS/$2" "${@:3}"
}

# in_guest ROOT SERIES: runs standard input after arm64_job.bash. Kernel frames are then dropped
# from each NAME.folded, and stay in NAME.whole.
in_guest() {
	local file
	cat "$BATS_TEST_DIRNAME/arm64_job.bash" - >job
	VM_SECONDS=1500 "$ROOT/tests/vm/run" --arm64 "$1" "$2" bash job >printed || fail "$(cat printed)"
	! grep 'cannot load' printed || return
	for file in *.folded; do
		mv "$file" "${file%.folded}.whole"
		sed -E 's/;[^;]*_\[k\]//g; s/_\[[ij]\]//g' "${file%.folded}.whole" >"$file"
	done
}

# holds FILE PART STACK [PERCENT]: of the samples that match the first regex, 99% match the second.
holds() {
	local all right
	grep -E -- "$2" "$1" >part.txt || true
	all=$(total part.txt) right=$(total part.txt "$3")
	echo "# $1: $right of $all" >&3
	((all >= ${FEWEST:-20} && 100 * right >= ${4:-99} * all)) ||
		fail "$1: $(sed 's/ [0-9]*$//' part.txt | grep -Ev -- "$3" | rev | cut -c -400 | rev | head -n 5)"
}
