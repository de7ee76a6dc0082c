# Shared by the tests of names: `load names`, after `load common`.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets those

SOURCES=$WORKLOADS/languages

# call_address BINARY CALLER CALLEE: where the one calls the other, in hex.
call_address() {
	objdump -d --disassemble="$2" "$1" |
		awk -v callee="<$3>" '/\tcall/ && $NF == callee { sub(":", "", $1); print $1; exit }'
}

# record_addresses BINARY: makes addresses.data from the addresses on standard input.
record_addresses() {
	/usr/bin/python3 -IS "$WORKLOADS/address_recording.py" "$1" addresses.data
}

# frames [OPTION...]: the frames of the first address in addresses.data.
frames() {
	flameagent convert -q --group-by none -o - "$@" addresses.data | sed 's/ [0-9]*$//;q'
}

# names_are FRAMES [OPTION...]: and there is no warning.
names_are() {
	run -0 --separate-stderr frames "${@:2}"
	[[ $output == "$1" && -z $stderr ]] || fail "wanted $1, got $output; $stderr"
}

# Builds ./chain, and records the call of hot, which lies in mix, inlined into middle.
build_chain() {
	gcc -O2 -g "$@" "$SOURCES/chain.c" -o chain
	call_address chain middle hot | record_addresses chain
}

# Moves the symbols and DWARF of ./chain to a file.
split_debug_file() {
	mkdir -p "$(dirname "$1")"
	objcopy --only-keep-debug chain "$1"
	strip chain
}

build_id_path() {
	readelf -n "$1" 2>/dev/null |
		awk '/Build ID/ { print ".build-id/" substr($3, 1, 2) "/" substr($3, 3) ".debug" }'
}

# hottest_is REGEX: at least half of the samples in out.folded have such a stack.
hottest_is() {
	within "$(share out.folded "$1")" 50 100 ||
		fail "$(awk '{ print $NF, substr($0, length($0) > 300 ? length($0) - 300 : 1) }' out.folded |
			sort -rn | head -n 3)"
}

# overwrite FILE SECTION OFFSET COUNT: with 0xff bytes.
overwrite() {
	local start
	start=$(readelf -SW "$1" | awk -v name="$2" '{ sub(/.*\] /, "") } $1 == name { print $4 }')
	head -c "$4" /dev/zero | tr '\0' '\377' |
		dd of="$1" bs=1 seek=$((16#$start + $3)) conv=notrunc status=none
}

# agrees_with_addr2line BINARY LEAST_INLINED: on 1,000 addresses, in inlined names and all lines.
agrees_with_addr2line() {
	objdump -d -j .text --no-show-raw-insn "$1" |
		awk -F '[:\t]+' '/^ +[0-9a-f]+:\t/ && !/nop|xchg +%ax|int3/ { print $1 }' | tr -d ' ' |
		shuf -n 1000 --random-source="$1" | sort >addresses.txt
	record_addresses "$1" <addresses.txt
	flameagent convert -q --group-by tid --lines --raw-names -o ours.folded addresses.data
	"${ADDR2LINE:-addr2line}" -aife "$1" <addresses.txt >theirs.txt
	python3 "$BATS_TEST_DIRNAME/compare_chains.py" ours.folded theirs.txt "$2" "$1"
}
