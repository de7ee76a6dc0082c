#!/usr/bin/env bats
# speedscope's and the Firefox Profiler's files, and traces with samples of their own.
# tests/browser/speedscope.test.js has speedscope itself read and write.

load common
load import

TEXT=$DATA/text

# edited FILE FILTER: `in` is that sample file after jq's filter.
edited() {
	jq -c "$2" "$TEXT/$1" >in
}

# speedscope PROFILE...: `in` has those profiles, and the frames a and b.
speedscope() {
	local IFS=,
	echo '{"shared":{"frames":[{"name":"a"},{"name":"b"}]},"profiles":['"$*"']}' >in
}

# evented EVENT...: each is a type, a frame and a time, as in O0@5.
evented() {
	speedscope '{"type":"evented","unit":"milliseconds","startValue":0,"endValue":100,"events":['"$(
		sed -E 's/(.)([0-9]+)@([0-9]+)/{"type":"\1","frame":\2,"at":\3}/g; s/ /,/g' <<<"$*"
	)"']}'
}

# cut_at TEXT: `in` ends where that last stands in it.
cut_at() {
	truncate -s "$(grep -aboF -- "$1" in | sed -n '$s/:.*//p')" in
}

@test "py-spy's file gives samples, with threads and lines" {
	folded "$TEXT/py-spy.json" >out
	no_warning
	[[ $(total out) == "$(jq '[.profiles[].samples[]] | length' "$TEXT/py-spy.json")" ]]
	gives 'fire (/tmp/kiln/kiln.py);glaze (/tmp/kiln/kiln.py) 10' --where thread=stoker --where tid=20024 --root-at fire "$TEXT/py-spy.json"
	gives 'glaze (/tmp/kiln/kiln.py:4) 18' --lines --root-at glaze "$TEXT/py-spy.json"
	gives 'glaze (/tmp/kiln/kiln.py) 900000000' --weight period --root-at glaze "$TEXT/py-spy.json"
}

@test "rbspy's file gives time, or samples" {
	folded "$TEXT/rbspy.json" >out
	no_warning
	[[ $(total out) == "$(jq '.profiles[0].weights | add * 1e9 | round' "$TEXT/rbspy.json")" ]]
	gives 'initialize (<internal:timev>) 2' --weight samples --root-at initialize "$TEXT/rbspy.json"
}

@test "speedscope: events give the time between them, and frames left open last to the end" {
	evented O0@0 O1@10 C1@30 C0@40 O1@90
	gives $'a 20000000\na;b 20000000\nb 10000000' in
	gives $'a 5000000\na;b 10000000' --slice 20ms..35ms in
}

@test "speedscope: unlike units are not added up" {
	speedscope '{"type":"sampled","unit":'{'"bytes"','"none"','"bytes"'}',"samples":[[0,1]],"weights":[8]}'
	gives 'a;b 16' in
	warned 'profiles of bytes, and leaving out those of samples'
	gives 'a;b 8' -e samples in
	rejects "no profile of 'time', only of bytes, samples" -e time in
}

@test "speedscope: damage is refused with its place and cause" {
	edited rbspy.json '.profiles[0].samples[2][0] = 6'
	rejects 'profile 1: frame 6 is not defined' in
	edited rbspy.json '.profiles[0].weights[1] = -1'
	rejects 'offset [0-9]+: a weight must be a number, and not negative' in
	edited rbspy.json 'del(.profiles[0].weights[1])'
	rejects 'offset [0-9]+: the profile has 8 samples, but 7 weights' in
	edited rbspy.json '.profiles[0].unit = "hours"'
	rejects 'offset [0-9]+: the unit must be' in
	edited rbspy.json '.profiles[0].weights[1] = 1e30'
	rejects '2\^64' in
	edited rbspy.json '.profiles[0].samples[0] = [range(524289) | 0]'
	rejects 'offset [0-9]+: a stack is deeper than the limit' in
	evented O0@5 C0@4
	rejects 'offset [0-9]+: an event at 4 follows one at 5' in
	evented O0@0 O1@1 C0@2
	rejects 'offset [0-9]+: frame 0 is closed, but is not the innermost' in
}

@test "speedscope: a file that is cut short gives what it holds" {
	evented O0@0 O1@10 C1@30 C0@40
	cut_at '0}]}'
	gives $'a 10000000\na;b 20000000' in
	warned 'cut short'
	edited rbspy.json .
	cut_at ialize
	gives '(unknown) [c function];[unknown] 2' --weight samples --focus '^\[unknown' --root-at 'c function' in
	warned 'cut short'
	cut_at shared
	rejects 'cut short before the names of its frames' in
}

@test "what we write as speedscope reads back the same" {
	printf 'goroutine profile: total 1\n1 @ 0x11\n#\t0x10\tglaze+0x1\tkiln.py:3\n\n' >in
	for file in in "$TEXT"/{py-spy.json,node20.cpuprofile,go-heap.txt,bcc-offcputime.txt,hermes.json}; do
		flameagent convert -q -o out.speedscope.json "$file"
		gives "$(folded "$file")" out.speedscope.json
		no_warning
	done
}

@test "speedscope output has the unit, and samples in the order of their times" {
	evented O1@0 C1@1 O0@1 C0@3 O1@3 C1@7
	flameagent convert -q --format speedscope -o - in >out
	jq -e '.shared.frames as $frames | .profiles[0] | .unit == "nanoseconds" and
		[$frames[.samples[][0]].name] == ["b", "a", "b"] and .weights == [1e6, 2e6, 4e6]' out
}

@test "samply's file gives each thread's samples, at their times" {
	folded --group-by tid "$TEXT/samply.json" >out
	jq -r '.threads[] | select(.samples.length > 0) | "\(.tid | sub("\\..*"; "")) \(.samples.weight | add)"' "$TEXT/samply.json" |
		awk '{ sum[$1] += $2 } END { for (tid in sum) print tid, sum[tid] }' >expected
	[[ $(wc -l <expected) -gt 1 ]]
	while read -r tid count; do
		[[ $(total out "^[^;]*${tid}[^;]*;") == "$count" ]]
	done <expected
	folded --slice ..1ms "$TEXT/samply.json" >first
	within "$(total first)" 1 $(($(total out) - 1))
}

# firefox FILTER: `in` has 3 samples of main;glaze and 1 of main, after jq's filter.
firefox() {
	jq -nc '{meta: {preprocessedProfileVersion: 49}, libs: [], threads: [{name: "kiln", stringArray: ["main", "glaze"],
		funcTable: {name: [0, 1]}, frameTable: {func: [0, 1]}, stackTable: {prefix: [null, 0], frame: [0, 1]},
		samples: {weight: [3, 1], stack: [1, 0]}}]} | '"$1" >in
}

@test "samply's addresses are named from the file with their build id, and from no other" {
	need cc nm readelf
	for flag in -pie -no-pie; do
		cc -O1 "$flag" -o kiln "$WORKLOADS/kiln.c"
		base=$(readelf -lW kiln | awk '$1 == "LOAD" && !seen++ { print $3 }')
		read -r glaze main <<<"$(nm kiln | awk '/ (main|glaze)$/ { printf "0x%s ", $1 }')"
		firefox ".libs = [{path: \"$PWD/kiln\", codeId: \"$(readelf -n kiln | sed -n 's/.*Build ID: //p')\"}] |
			.threads[0] |= (.stringArray = [\"0x1\", \"0x2\"] | .resourceTable.lib = [0] | .funcTable.resource = [0, 0] |
			.frameTable.address = [$((main - base)), $((glaze - base))])"
		gives $'main 1\nmain;glaze 3' in
	done
	cc -O0 -o kiln "$WORKLOADS/kiln.c"
	gives $'[kiln] 1\n[kiln];[kiln] 3' in
}

@test "Firefox: tables may be a thread's own, or shared" {
	local strings='.shared.stringArray = .threads[0].stringArray | del(.threads[0].stringArray)'
	local tables='.shared = (.threads[0] | del(.samples, .name)) | .threads[0] |= {samples}'
	for filter in . "$strings" "$tables" "$tables | .shared.stackTable = {prefixOffset: [0, 1], frame: [0, 1]}"; do
		firefox "$filter"
		gives $'main 1\nmain;glaze 3' in
		no_warning
	done
}

@test "Firefox: negative weights and those of another type are left out, with a warning" {
	firefox '.threads += [.threads[0] | .samples.weightType = "bytes"] | .threads[0].samples.weight[1] = -1'
	gives 'main;glaze 3' in
	warned '1 sample with a negative weight'
	warned 'left out 1 thread'
}

@test "Firefox: damage and what is past a limit are refused, and a cut file gives what it holds" {
	firefox '.threads[0].stackTable.prefix[0] = 1'
	rejects 'thread 1: stack 0: prefix 1 is not defined' in
	firefox '.threads[0].samples.stack[1] = 2'
	rejects 'thread 1: sample 1: stack 2 is not defined' in
	firefox '.threads[0].funcTable.name[1] = 2'
	rejects 'thread 1: function 1: string 2 is not defined' in
	firefox '.meta.preprocessedProfileVersion = 71'
	rejects 'version 71 .* up to 70' in
	firefox '.threads[0] |= (.stringArray[0] = "n" * 10000 | .frameTable.func = [range(1000) | 0])'
	rejects 'names expand past the limit of 64 times' in
	firefox .
	cut_at '0]}}'
	gives 'main;glaze 3' in
	warned 'cut short'
}

@test "Hermes's trace gives its samples, with their threads and times" {
	local stack='global kiln.js:1:1;fire kiln.js:6:1;glaze kiln.js:1:1'
	gives "$stack 11" --where thread=hermes "$TEXT/hermes.json"
	no_warning
	gives "$stack 3" --slice ..50ms "$TEXT/hermes.json"
	edited hermes.json '.traceEvents += [.samples[] | .ph = "P"] | del(.samples)'
	gives "$stack 11" in
}

@test "a trace's samples of unlike events are not added up" {
	edited hermes.json '.samples[].name = "cycles" | .samples[0] += {name: "faults", weight: 7}'
	gives 'glaze kiln.js:1:1 10' --root-at glaze in
	warned "samples of 'cycles', and leaving out those of 'faults'"
	gives 'glaze kiln.js:1:1 7' --root-at glaze -e faults in
}

@test "a trace's missing stack frames are marked or counted, and a cycle is refused" {
	edited hermes.json 'del(.stackFrames."2") | .samples[0].sf = 9'
	gives '[truncated];fire kiln.js:6:1;glaze kiln.js:1:1 10' in
	warned 'skipped 1 sample of stack frames that the file does not define'
	edited hermes.json '.stackFrames."2".parent = 4'
	rejects 'stack frame 4 is its own caller' in
	edited hermes.json '{stackFrames, samples}'
	cut_at weight
	gives 'glaze kiln.js:1:1 10' --root-at glaze in
	warned 'cut short'
}
