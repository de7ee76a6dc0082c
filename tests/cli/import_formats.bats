#!/usr/bin/env bats
# What each text format means, and how files may be saved.

load common
load import

# check_cases FILTER...: each case, put through that command, gives its expected stacks.
check_cases() {
	local input
	for input in "$DATA"/cases/*-*; do
		[[ $input != *.expected ]] || continue
		# Its point is bytes that are no text, which no editor would keep.
		[[ $input != *xml-bytes* || $1 != iconv ]] || continue
		"$@" <"$input" | folded --weight samples - | cmp - "${input%.*}.expected" ||
			fail "$input, through $*" || return
	done
}

@test "every case gives its expected stacks" {
	check_cases cat
}

@test "compressed cases read the same" {
	need gzip zstd xz
	check_cases gzip
	check_cases zstd -q
	check_cases xz -0
}

@test "cases read the same as UTF-16, and with other line ends or trailing blanks" {
	check_cases iconv -f UTF-8 -t UTF-16
	check_cases iconv -f UTF-8 -t UTF-16BE
	check_cases sed 's/\r$//; s/$/\r/'
	check_cases sed 's/\r$//; s/$/  /'
	check_cases sed '1s/^\xef\xbb\xbf//; 1s/^/\n\n/'
}

@test "JSON reads the same when indented with its keys reversed" {
	for input in "$DATA"/text/node20* "$DATA/cases/cpuprofile-old-head.cpuprofile"; do
		python3 -c 'import json, sys
json.dump(json.load(sys.stdin, object_pairs_hook=lambda pairs: dict(pairs[::-1])), sys.stdout, indent=2)' \
			<"$input" >reversed.json
		gives "$(folded "$input")" reversed.json
	done
}

@test "unreadable lines are counted, and the first is named" {
	printf 'Profile of kiln\na;b 1\na;c 2\nthe end\n' >in
	gives $'a;b 1\na;c 2' in
	warned 'skipped 2 unreadable lines, starting with line 1'
}

@test "folded: fractions are summed exactly, and scaled when rounding would show" {
	printf 'a;b 1.5\na;b 2.5\na;c 1e+3\n' >whole
	gives $'a;b 4\na;c 1000' whole
	no_warning
	printf 'a;b 0.25\na;c 1.5\n' >small
	gives $'a;b 25\na;c 150' small
	warned 'multiplied by 100'
}

@test "folded: two counts on every line are a diff's, unless told otherwise" {
	printf 'a;b 1 2\na;c 3 0\na;c 3 4\n' >in
	gives $'a;b 2\na;c 4' in
	warned 'two numbers'
	gives $'a;b 1\na;c 6' -e before in
	gives $'a;b 1 2\na;c 3 4' -e single in
	printf 'pool 1;job 7 2\npool 1 3\n' >names
	gives $'pool 1 3\npool 1;job 7 2' names
}

@test "folded: names are demangled and lose their offsets, and a root may start with #" {
	printf '#1;_ZN4kiln5glazeEi+0x1f 1\n' >in
	gives '#1;kiln::glaze 1' in
	gives '#1;_ZN4kiln5glazeEi 1' --raw-names in
}

@test "perf text: a thread may have any name" {
	for name in '# 1' '7' 'dd' ':4101' 'tmux: server' '[0] 1/2' 'a 1.5: b'; do
		printf '%s  4101 [001]  7.010000: 1 cpu-clock: \n\t  401060 glaze (/bin/kiln)\n\n' "$name" >in
		gives "${name// /_};glaze 1" in
		printf '%s    -1/4101  cycles: \n\t  401060 glaze (/bin/kiln)\n\n' "$name" >in
		gives "${name// /_};glaze 1" in
	done
}

@test "perf text: modules give kinds and nameless frames, whatever the indentation" {
	cat >in <<-'END'
		kiln 1/2 7.010000: 1 cpu-clock:
		ffffffffc0001000 [unknown] (/lib/modules/6.1/xfs.ko)
		ffffffff81001000 [unknown] ([kernel.kallsyms])
		7f00 [unknown] ([vdso])
		7f10 [unknown] (/tmp/perf-1.map)
		1173 twist+0x1a (inlined)
		add [unknown] (/opt/my kiln (old)/libclay.so (deleted))
	END
	flameagent convert -q -o - --group-by pid,tid in >out
	grep -qF ';[libclay.so];twist_[i];[jit]_[j];[vdso];[kernel]_[k];[xfs.ko]_[k] 1' out
	grep -qE '^[^;]*1;[^;]*2;' out
}

@test "perf text: source lines show with --lines" {
	folded --lines "$DATA/cases/perf-srcline-inlined.perf" | grep -q 'glaze.*glaze.c:71'
}

@test "perf text: perf's own messages between frames split no stack" {
	printf 'kiln 1 7.010000: cpu-clock:\n\t1 glaze (/k)\nWarning:\n\t2 main (/k)\n' >in
	gives 'kiln;main;glaze 1' in
	warned 'line 3'
}

@test "perf text: a stack that the end of the file cuts is marked" {
	printf 'kiln 1 7.010000: cpu-clock:\n\t1 glaze (/k)\n\t2 ma' >in
	gives 'kiln;[truncated];glaze 1' in
	warned 'cut short in line 3'
}

@test "stacks that stop at 127 frames earn a warning, and deeper ones do not" {
	echo "$(seq -s ';' -f f%g 127) 5" >in
	folded in >out
	warned '100% of the stacks stop at exactly 127 frames.*--root-at'
	echo "$(seq -s ';' -f f%g 300) 9" >>in
	folded in >out
	no_warning
}

@test "cpuprofile: samples count before hitCount, with links from either end" {
	cat >in <<-'END'
		{"metadata": {}, "result": {"profile": {"samples": [7, 7, 3, 99], "nodes": [
		{"id": 7, "parent": 3, "hitCount": 50, "callFrame":
		 {"functionName": "", "url": "file:///a.js", "lineNumber": 0, "columnNumber": 4}},
		{"id": 3, "callFrame": {"functionName": "fire"}},
		{"id": 1, "children": [3], "callFrame": {"functionName": "(root)"}}]}}}
	END
	gives $'fire 1\nfire;(anonymous) /a.js:1:5 2' in
	warned 'skipped 1 sample of nodes'
}

@test "cpuprofile: one cut short in its samples falls back on hitCount" {
	sed 's/\("samples":.[0-9]*,\).*/\1/' "$DATA/text/node20.cpuprofile" >in
	folded in >out
	warned 'cut short'
	[[ $(total out) == $(grep -o 'hitCount":[0-9]*' in | awk -F: '{ sum += $2 } END { print sum }') ]]
}

@test "a heap profile holds bytes, and so is not merged with samples" {
	folded "$DATA/text/node20.heapprofile" >out
	within "$(total out ';stock')" 320000 330000
	rejects 'bytes' "$DATA/text/node20.heapprofile" "$DATA/text/node20.cpuprofile"
}

@test "trace: of two profiles of one thread, one is taken" {
	folded "$DATA/text/node20-trace.json" >out
	warned 'several profiles.* [1-9][0-9]+ samples of the others'
	[[ $(total out) == $(python3 -c 'import collections, json, sys
counts = collections.Counter()
for event in json.load(sys.stdin)["traceEvents"]:
    if event["name"] == "ProfileChunk":
        counts[event["id"]] += len(event["args"]["data"].get("cpuProfile", {}).get("samples", []))
print(max(counts.values()))' <"$DATA/text/node20-trace.json") ]]
}

@test "trace: chunks belong to a pid and an id, and the array need not be closed" {
	chunk='"name": "ProfileChunk", "ph": "P", "tid": 9, "id": "0x1", "args": {"data": {"cpuProfile"'
	cat >in <<-END
		[{"name": "Profile", "ph": "P", "pid": 1, "tid": 1, "id": "0x1"},
		{"name": "thread_name", "ph": "M", "pid": 1, "tid": 1, "args": {"name": "Main"}},
		{"pid": 1, $chunk: {"nodes": [{"id": 1, "callFrame": {"functionName": "fire"}}]}}}},
		{"pid": 2, $chunk: {"nodes": [{"id": 1, "callFrame": {"functionName": "vent"}}], "samples": [1]}}}},
		{"pid": 1, $chunk: {"samples": [1, 1]}}}},
	END
	gives $'fire 2\nvent 1' in
	gives 'fire 2' --where thread=Main in
}

@test "V8 log: node 0.10's records, callbacks, frameless calls and the collector" {
	cat >in <<-'END'
		shared-library,"/nowhere/node",0x00400000,0x00900000
		code-creation,LazyCompile,0x1000,256,"say ""a,b"" /a.js:3",0x90,~
		code-creation,Stub,0x2000,16,"CEntryStub"
		tick,0x2004,0x7ffd0000,0,0x1010,0
		tick,0x2004,0x7ffd0000,1,0x400100,4,0x1010
		tick,0x400100,0x7ffd0000,0,0x0,1
		code-delete,0x2000
		tick,0x2004,0x7ffd0000,0,0x0,0,overflow
	END
	gives '(garbage collector) 1
[unknown] 1
say "a,b" /a.js:3;Stub:CEntryStub 1
say "a,b" /a.js:3;[node] 1' in
	warned 'no names from 1 file .*/nowhere/node'
	warned 'dropped ticks 1 time'
}

@test "V8 log: a library that is not the one profiled gives no names" {
	printf 'shared-library,%s,0x400000,0x7400000,0\ntick,0x420000,1,0,0x0,0\n' "$FLAMEAGENT" >in
	gives '[flameagent] 1' in
	warned 'not the file that was profiled'
}

@test "bpftrace: keys come in any order, and maps are not added up" {
	folded -e perf "$DATA/text/bpftrace-maps.txt" >out
	[[ $(total out '^kiln;\[unknown\];\[unknown\]$') == 10 ]]
	folded "$DATA/text/bpftrace-maps.txt" >out
	[[ $(total out) == 10 && $(total out '^kiln;0x7f03dbf3724a;') == 10 ]]
	warned 'showing the map @both, and leaving out @perf'
	rejects 'no map is called other; it has @both, @perf' -e other "$DATA/text/bpftrace-maps.txt"
}

@test "bpftrace: the first stack is nearer the leaf, and a stack may be empty" {
	printf '@[7, \n    sys_write+9\n, \n    write+1\n    main+2\n, my app]: 2\n@[0, , , idle]: 3\n' >in
	gives $'idle 3\nmy_app;main;write;sys_write 2' in
}

@test "perf script: the records that perf lost are counted" {
	printf 'kiln 12 1.000001: PERF_RECORD_LOST lost 55\nkiln 12 1.000002: 1 cpu-clock:\n\t401000 main (/kiln)\n' >in
	run -0 flameagent convert -o - in
	[[ $output == *'kiln;main 1'* && $output == *'55 lost'* ]]
}

# shellcheck disable=SC2016 # the backticks are DTrace's
@test "DTrace: a pid is no count, and a key may follow the stack" {
	printf '%s\n' '4101;kiln`glaze 3' '4102_kiln;kiln`main 5' >expected
	printf ' %8d\n%24s\n %16d\n %8d  %-50s\n%23s\n %16d\n' \
		4101 'kiln`glaze' 3 4102 kiln 'kiln`main' 5 >before
	printf '\n%24s\n %8d %16d\n\n%23s\n %8d  %-50s %16d\n' \
		'kiln`glaze' 4101 3 'kiln`main' 4102 kiln 5 >after
	gives "$(<expected)" --group-by process before
	gives "$(<expected)" --group-by process after
}

@test "DTrace: the bars of a histogram are not taken for frames" {
	# shellcheck disable=SC2016 # the backticks are DTrace's
	printf '%24s\n' 'kiln`glaze' 3 '' 'kiln`main' '' \
		'    value  ------------- Distribution ------------- count' '1024 |@@@@ 3' >in
	run -1 flameagent convert -o - in
	[[ $output == *'line 6: a histogram'* ]]
}

@test "DTrace: functions are demangled, and a key before the stack is a label" {
	# shellcheck disable=SC2016 # the backticks are DTrace's
	printf '\n  kiln  \n              kiln`_Z5glazei+0x4\n              0x4010\n                3\n' >in
	gives $'kiln;0x4010;kiln`glaze 3' --group-by process in
}

@test "Julia: a narrow tree has the depths and counts of a wide one" {
	shape() {
		folded "$1" | awk -F';' '{ n = split($NF, words, " "); print NF, words[n] }' | sort
	}
	grep -q ' +[0-9][0-9] ' "$DATA/text/julia-narrow.txt"
	shape "$DATA/text/julia-wide.txt" >wide
	no_warning
	shape "$DATA/text/julia-narrow.txt" | diff - wide
	warned 'shortened .*displaysize'
	folded "$DATA/text/julia-wide.txt" >out
	[[ $(total out) == 58 ]]
}

@test "Julia: sections become labels, old rows read too, and the flat format is refused" {
	folded --where thread=1 "$DATA/text/julia-threads.txt" >out
	[[ $(total out '^_start') == 29 && $(total out) == 29 ]]
	printf ' ╎3 a.jl:1; fire(x::Int)\n2╎ 2 a.jl:2; glaze\n' >old
	gives $'fire(x::Int) a.jl:1 1\nfire(x::Int) a.jl:1;glaze a.jl:2 2' old
	rejects 'flat format has no stacks' "$DATA/text/julia-flat.txt"
}

@test "a clock sample that spans several ticks leaves the counts as samples" {
	printf 'kiln 1 1.00000%s: %s cpu-clock:\n\t 401060 glaze (/kiln)\n\n' 1 250000 2 750000 3 250000 >late.txt
	run -0 --separate-stderr flameagent convert -o - late.txt
	[[ $output == "kiln;glaze 3" ]]
}

@test "--event on a format without events is not ignored in silence" {
	echo 'kiln;glaze 3' >plain.folded
	for input in plain.folded "$DATA"/text/{node20.cpuprofile,node20-trace.json,julia-wide.txt} \
		"$DATA/cases/v8-raw-comma-name.log"; do
		folded -e cycles "$input" >/dev/null
		warned 'no events to choose from, so .--event cycles. is ignored'
	done
	gives 'kiln;glaze 3' -e single plain.folded
	no_warning
}

@test "folded: async-profiler's tiers are marks, and no part of a name" {
	printf 'K.fire_[0];K.glaze_[%s] 1\n' 0 1 j i >in
	gives 'K.fire;K.glaze 4' in
	flameagent convert -q -o - in | diff - <(printf 'K.fire;K.glaze%s\n' ' 1' '_[i] 1' '_[j] 2')
}

@test "perf text: a time may have any number of decimals" {
	for header in 'kiln\t41 [001] %s:\t\t1 cpu-clock:' 'kiln 41 %s: cycles:' 'kiln %s:'; do
		for times in '7.5 7.25' '7.999999 8.4 8.12345 8.1234567 8.123456789'; do
			# shellcheck disable=SC2059,SC2086 # a format, and a sample for each word
			printf "$header"'\n          401060\tglaze (/bin/kiln)\n\n' $times >in
			gives "kiln;glaze $(wc -w <<<"$times")" in
			no_warning
		done
	done
}

@test "perf text: simpleperf's short times are microseconds, and others are fractions" {
	printf 'kiln\t41 [001] %s:\t\t1 cpu-clock:\n  401060\tglaze (/k)\n\n' 7.0 9.5 >simpleperf
	tr '\t' ' ' <simpleperf >other
	run -0 flameagent convert -o out.folded simpleperf
	[[ $output =~ [^.0-9]2(\.0+)?\ ?s ]]
	run -0 flameagent convert -o out.folded other
	[[ $output =~ 2\.50*\ ?s ]]
}

# printout FRAME COUNT...: a map, as bpftrace prints it.
printout() {
	printf '@[\n    %s\n]: %s\n' "$@" && echo
}

@test "bpftrace: a map that is printed again counts once, unless it was cleared" {
	{ printout fire+1 2 glaze+1 5 && printout fire+1 2 glaze+1 5; } >twice
	gives $'fire 2\nglaze 5' twice
	warned '@ is printed 2 times; using the last'
	{ printout glaze+1 1 && printout vent+1 1 glaze+1 4 && printout vent+1 3 glaze+1 4; } >growing
	gives $'glaze 4\nvent 3' growing
	gives $'glaze 4\nvent 3' <(head -n -3 growing)
	{ printout fire+1 2 glaze+1 5 && printout fire+1 3 glaze+1 4; } >fallen
	gives $'fire 5\nglaze 9' fallen
	warned 'adding them up'
	{ printout fire+1 2 glaze+1 5 && printout fire+2 3 glaze+1 6; } >vanished
	gives $'fire 5\nglaze 11' vanished
	printout glaze+1 2 glaze+1 5 >two-processes
	gives 'glaze 7' two-processes
	no_warning
}

# shellcheck disable=SC2016 # the backticks are DTrace's
@test "DTrace: an aggregation that is printed again counts once, unless it was cleared" {
	printf '\n%24s\n%17d\n' 'k`fire' 2 'k`glaze' 5 'k`fire' 3 'k`glaze' 8 >growing
	gives $'k`fire 3\nk`glaze 8' growing
	warned 'printed 2 times; using the last'
	printf '\n%24s\n%17d\n' 'k`fire' 2 'k`glaze' 5 'k`fire' 1 'k`glaze' 8 >cleared
	gives $'k`fire 3\nk`glaze 13' cleared
}
