#!/usr/bin/env bats
# A stripped program's frames keep their addresses, and are named afterwards.
# shellcheck disable=SC2154 # bats and common.bash set them

load common
load daemon
load names

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

# build_stripped SOURCE NAME: ./NAME is stripped, whole/NAME is not, and debug/ has its debug file.
build_stripped() {
	mkdir whole
	cc -D_GNU_SOURCE -O2 -g -pthread -Wl,--build-id -o "whole/$2" "$1"
	cp "whole/$2" .
	mkdir -p "$(dirname "debug/$(build_id_path "$2")")"
	objcopy --only-keep-debug "$2" "debug/$(build_id_path "$2")"
	strip "$2"
}

record_split() {
	build_stripped "$WORKLOADS/split.c" split
	flameagent run -q -o split.pb.gz -o split.svg -o split.folded ./split calls 1 2>log
}

address_of() {
	printf '0x%x' "0x$(nm whole/split | awk -v name="$1" '$3 == name { print $1 }')"
}

has_split() {
	within "$(share "$1" "$2")" 55 65
	within "$(share "$1" "$3")" 25 35
	within "$(share "$1" "$4")" 5 15
}

# hottest_stack FILE: without its count.
hottest_stack() {
	awk '$NF > most { most = $NF; sub(/ [0-9]+$/, ""); stack = $0 } END { print stack }' "$1"
}

@test "a stripped program's split is three functions, each known by its start" {
	record_split
	flameagent convert -q --addresses -o apart.folded split.pb.gz
	has_split apart.folded "\\[split.$(address_of sixty)\\]" "\\[split.$(address_of thirty)\\]" "\\[split.$(address_of ten)\\]"
	grep -qF "[split+$(address_of sixty)]" split.svg
	flameagent top --addresses split.pb.gz | grep -qF "[split+$(address_of thirty)]"
	grep -qF ';[split]' split.folded
	run -1 grep -F '+0x' split.folded
}

@test "a profile is named later as the whole program is live, with inlines and lines, when the binary is gone" {
	build_stripped "$SOURCES/chain.c" chain
	flameagent run -q -o stripped.pb.gz ./chain 300 2>log
	flameagent run -q -o live.folded whole/chain 300
	rm -r chain
	mv whole root
	for source in '--debug-dir debug' '--debug-dir root' '--symfs root'; do
		# shellcheck disable=SC2086 # an option and its value
		flameagent convert -q $source -o late.folded stripped.pb.gz
		[[ $(hottest_stack late.folded) == "$(hottest_stack live.folded)" && $(hottest_stack late.folded) == *';mix_[i];hot' ]]
	done
	flameagent top --lines --debug-dir debug stripped.pb.gz | grep -qE 'middle \(.*chain\.c:[0-9]+\)'
}

@test "every address of a stored profile gets the names and lines that it has live" {
	build_stripped "$WORKLOADS/split.c" split
	objdump -d -j .text --no-show-raw-insn whole/split | awk -F '[:\t]+' '/^ +[0-9a-f]+:\t/ { print $1 }' | tr -d ' ' >addresses.txt
	record_addresses split <addresses.txt
	flameagent convert -q --group-by tid -o stripped.pb.gz addresses.data
	flameagent convert -q --group-by tid --lines --debug-dir debug -o late.folded stripped.pb.gz
	record_addresses whole/split <addresses.txt
	flameagent convert -q --group-by tid --lines -o live.folded addresses.data
	grep -q 'sixty (.*split.c:' live.folded
	diff live.folded late.folded
}

@test "a daemon's store is named by a debug file that comes later" {
	build_stripped "$SOURCES/chain.c" chain
	flameagent run -q -o live.folded whole/chain 300
	background ./chain 1000000
	start_daemon --pid "$pid"
	eventually grep -qsF '[chain]' store/latest.folded
	stop_daemon
	rm -r chain whole
	stored
	run -1 grep ';hot' stored.folded
	stored --debug-dir debug
	[[ $(hottest_stack stored.folded) == "$(hottest_stack live.folded)" ]]
}

@test "a debug file of another build gives a warning and no names" {
	record_split
	cc -D_GNU_SOURCE -O1 -g -pthread -Wl,--build-id -o "debug/$(build_id_path split)" "$WORKLOADS/split.c"
	rm split
	run -0 --separate-stderr flameagent top --debug-dir debug split.pb.gz
	[[ $stderr == *'build id differs'* && $output == *'[split]'* && $output != *sixty* ]]
}

@test "a diff matches unnamed functions within one build only" {
	record_split
	flameagent run -q -o again.pb.gz ./split calls 0.3 2>log
	cc -D_GNU_SOURCE -O2 -s -pthread -Wl,--build-id=0x3031323334353637383930313233343536373839 -o split "$WORKLOADS/split.c"
	flameagent run -q -o other.pb.gz ./split calls 0.3 2>log
	flameagent diff -q --addresses -o same.folded split.pb.gz again.pb.gz
	grep -qE "split.$(address_of sixty)\] [1-9][0-9]* [1-9]" same.folded
	flameagent diff -q --addresses -o other.folded split.pb.gz other.pb.gz
	grep -qE 'split.* [1-9][0-9]* 0$|\[split\] ' other.folded
	run -1 grep -E "split.$(address_of sixty)\] [1-9][0-9]* [1-9]" other.folded
}

@test "go tool pprof names, lists and disassembles our file, and we name the one that it writes" {
	need go
	record_split
	# shellcheck disable=SC2030
	export GOCACHE=$PWD/cache HOME=$PWD
	go tool pprof -symbolize=force -top whole/split split.pb.gz | grep -qE '[56][0-9.]+% +sixty'
	flameagent convert -q --debug-dir debug -o named.pb.gz split.pb.gz
	go tool pprof -list '^sixty$' named.pb.gz | grep -qE '[0-9]m?s .*PART\(sixty'
	go tool pprof -disasm sixty whole/split named.pb.gz | grep -qE '[0-9]m?s +[0-9a-f]+: [a-zA-Z]+ '

	go tool pprof -symbolize=none -proto -output theirs.pb.gz split.pb.gz
	flameagent convert -q --debug-dir debug -o theirs.folded theirs.pb.gz
	has_split theirs.folded ';sixty' ';thirty' ';ten'
}

@test "a current Go builds with our profile as its -pgo" {
	need "$TOOLS/go/bin/go"
	# shellcheck disable=SC2031
	export GOCACHE=$PWD/cache CGO_ENABLED=0 GOTOOLCHAIN=local
	cp "$SOURCES/chain.go" .
	"$TOOLS/go/bin/go" build -ldflags='-s -w' -o chain chain.go
	flameagent run -q -o cpu.pprof --format pprof ./chain 300
	run -0 "$TOOLS/go/bin/go" build -pgo cpu.pprof -gcflags=-d=pgodebug=1 -o better chain.go
	[[ $output == *hot-*main.* ]]
}

@test "the advice for a stripped program of Debian names its debug package" {
	need dpkg-query xz
	head -c 3000000 /dev/urandom >noise
	run -0 --separate-stderr flameagent run -q -o out.folded xz -k noise
	[[ $stderr == *'liblzma.so'*' is stripped; install liblzma5-dbgsym from the '*DEBUGINFOD_URLS=https://* ]]
}

@test "top has a row for each file or module" {
	build_stripped "$WORKLOADS/split.c" split
	flameagent run -q -o split.pb.gz whole/split calls 0.3
	flameagent top --by module split.pb.gz | grep -qE '^ *([89][0-9]|100)\.[0-9]+% .* (9[0-9]|100)\.[0-9]+% .*split$'
	flameagent top --by file split.pb.gz | grep -qE '[0-9]% .*split\.c$'
}

@test "--commands tells which file a compiler was at, and is off by default" {
	cp "$WORKLOADS"/{split.c,strain.c,spin.h} .
	compile='cc -D_GNU_SOURCE -O2 -c split.c & cc -D_GNU_SOURCE -O2 -c strain.c; wait'
	flameagent run -q --commands --group-by command -o out.folded sh -c "$compile" 2>log
	(($(total out.folded '^[^;]*cc1[^;]*split[.]c') > 0 && $(total out.folded '^[^;]*cc1[^;]*strain[.]c') > 0))
	flameagent run -q -o out.pb.gz sh -c "$compile" 2>log
	zgrep -qa cc1 out.pb.gz
	run -1 zgrep -a 'strain\.c' out.pb.gz
}
