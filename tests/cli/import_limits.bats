#!/usr/bin/env bats
# Bad input, and input just under and far over each limit in docs/formats.md.

load common
load import

# repeat TEXT COUNT
repeat() {
	yes "$1" | head -n "$2" | tr -d '\n'
}

letters() {
	head -c "$1" /dev/zero | tr '\0' x
}

# capped MEGABYTES FILE: converts it within 30 seconds of CPU and that much memory.
capped() {
	# ASan reserves terabytes of address space.
	grep -q __asan_init "$FLAMEAGENT" && set -- $((1 << 30)) "$2"
	prlimit --cpu=30 --as=$(($1 << 20)) flameagent convert -q -o out.folded "$2"
}

@test "an empty file, a folder, a missing file and an unknown format each say so" {
	: >empty
	mkdir folder
	echo 'Dear diary' >prose
	rejects 'empty: the input is empty' empty
	rejects 'folder: a folder' folder
	rejects 'missing: No such file' missing
	rejects 'prose: not a profile.*perf-script.*folded' prose
	rejects 'a program, not a profile' "$FLAMEAGENT"
}

@test "a file of root's that we may not read says what to do" {
	need_root
	echo 'a 1' >secret
	chmod 600 secret
	refuses 1 'Permission denied; it belongs to root' \
		setpriv --reuid 65534 /proc/self/fd/4 convert -o - secret 4<"$FLAMEAGENT"
}

@test "a profile with no samples says why" {
	echo 'a;b 0' >zero
	echo 'v8-version,11,3' >v8.log
	echo '{"traceEvents": []}' >trace.json
	echo '{"snapshot": {}, "nodes": [1, 2]}' >heapsnapshot
	rejects 'no samples' zero
	rejects 'no ticks' v8.log
	rejects 'no CPU profile.*v8.cpu_profiler' trace.json
	rejects 'heap snapshot' heapsnapshot
}

@test "damage is reported with its place" {
	printf '{"nodes": [\n{"id": 1 "x"}]}' >json
	echo '{"nodes": [{"id": 1, "parent": 2}, {"id": 2, "parent": 1}], "samples": [1]}' >cycle
	seq -f 'a;b%g 1' 1000 | gzip | head -c -8 >gz
	echo 'checksum' >>gz
	rejects 'json: line 2, offset 21: damaged JSON' json
	rejects 'node 1 is its own caller' cycle
	rejects 'gz: offset [0-9]+: damaged gzip data' gz
}

@test "compressed data that is cut short gives what it holds" {
	seq -f 'a;b%g 1' 10000 | gzip | head -c 10000 >in
	folded in >out
	warned 'compressed data is cut short'
	within "$(total out)" 1000 9999
}

@test "counts may reach 2^64 - 1, alone or summed, and no more" {
	echo 'a;b 18446744073709551615' >in
	gives 'a;b 18446744073709551615' in
	echo 'a;c 1' >>in
	rejects 'add up to more' in
	echo "a;b $(repeat 9 100)" >in
	rejects 'line 1: a count is larger' in
}

@test "sizes, ids and counts that lie cost no memory" {
	printf 'code-creation,JS,1,1,0x10,9000000000000000000,f a.js:1:1,0x1,~\ntick,0x20,1,0,0x0,0\n' >v8
	echo '{"nodes": [{"id": 9000000000000000000, "functionName": "f"}], "samples": [9000000000000000000]}' >ids
	printf '╎1 a.jl:1  f\n╎ +4000000000 7 a.jl:2  g\n' >julia
	for input in v8 ids julia; do
		capped 300 "$input"
		[[ $(total out.folded '^f[^;]*$') == 1 && $(total out.folded) == 1 ]]
	done
}

@test "a line of 64 MiB is read, and one of 1 GB is refused in bounded memory" {
	{ printf 'a;b 1\na;' && letters $(((64 << 20) - 4)) && echo ' 2'; } | capped 1500 -
	[[ $(tail -c 4 out.folded) == 'x 2' ]]
	refuses 1 'line 2: longer than the limit of 64' capped 500 <(printf 'a;b 1\na;' && letters 1G)
}

@test "a JSON string of 1 GB is refused, but one that we skip may pass the limit" {
	node='"id": 1, "hitCount": 1, "functionName"'
	refuses 1 'string is longer than the limit' capped 500 <(echo -n "{\"head\": {$node: \"" && letters 1G)
	{ echo -n "{\"head\": {$node: \"f\"}, \"source\": \"" && letters 100M && echo '"}'; } | capped 300 -
	[[ $(total out.folded) == 1 ]]
}

@test "a stack of 524,288 frames is read, and one of 5 million is refused" {
	capped 600 <(repeat 'f;' 524287 && echo 'g 1')
	[[ $(tr -cd ';' <out.folded | wc -c) == 524287 ]]
	refuses 1 'line 1: a stack is deeper' capped 400 <(repeat 'f;' 5000000 && echo 'g 1')
	refuses 1 'a stack is deeper' capped 400 <(echo 'k 1 7.000000: e:' && yes $'\t1 f (/k)' | head -n 5000000)
	refuses 1 'a stack is deeper' capped 400 <(echo -n 'tick,0x1,1,0,0x0,0' && repeat ,0x1 5000000 && echo)
}

@test "a profile nested 131,000 deep is read, and one a million deep is refused" {
	nested() {
		echo '{"head":' && repeat '{"functionName":"f","children":[' "$1"
		echo '{"functionName":"g","hitCount":1}' && repeat ']}' "$1" && echo '}'
	}
	capped 400 <(nested 131000)
	[[ $(tr -cd ';' <out.folded | wc -c) == 131000 ]]
	refuses 1 'nested deeper than the limit' capped 400 <(nested 1000000)
}

@test "500 MiB may come from a few bytes, and a bomb of 100 GB is refused" {
	need zstd
	yes "a;b$(letters 1018) 1" | head -c 50M | zstd -q >piece
	for _ in {1..10}; do cat piece; done >under
	for _ in {1..200}; do cat under; done >bomb
	capped 300 under
	[[ $(total out.folded) == $((500 << 10)) ]]
	refuses 1 'expands to over 512' capped 300 bomb
}

@test "a slow input shows progress on a terminal, and none elsewhere" {
	need script
	slow='{ seq -f "a;b%g 1" 50000; sleep 1; seq -f "a;b%g 1" 50000; } | flameagent convert -o out.folded -'
	script -qec "$slow" shown >/dev/null
	grep -q 'iB of standard input' shown
	run -0 sh -c "$slow"
	[[ $output != *'of standard input'* ]]
}
