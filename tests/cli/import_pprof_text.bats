#!/usr/bin/env bats
# pprof's older forms, as Go, gperftools and jemalloc write them.

load common
load import
load web

TEXT=$DATA/text
MAIN='^_start;[^ ]*;main'

build_shelves() {
	need cc
	cc -O0 -o shelves "$WORKLOADS/shelves.c"
}

profile_heap() {
	need google-pprof
	build_shelves
	LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=heap ./shelves 2>/dev/null
	mv heap.0001.heap heap
}

@test "Go's debug=1 gives the values of the same profile without it" {
	need go
	CGO_ENABLED=0 go build -o profiles "$WORKLOADS/text_profiles.go"
	./profiles
	for case in goroutine:goroutine:park heap:{inuse,alloc}_{space,objects}:stock \
		{mutex,block}:{delay,contentions}:hold; do
		IFS=: read -r name type function <<<"$case"
		folded -e "$type" "$name.pb.gz" >expected
		folded -e "$type" "$name.txt" >got
		no_warning
		[[ $(total expected "main.$function") -gt 0 ]]
		near "$(total got "main.$function")" "$(total expected "main.$function")" 1
	done
}

@test "Go: labels and lines are kept, and a loop's profiles add up" {
	gives 'main.park (./text_profiles.go:23) 3' --lines --where 'shelf=top "left"' "$TEXT/go-goroutine.txt"
	cat "$TEXT"/go-goroutine.txt{,} >in
	gives 'main.park 6' --focus park in
	no_warning
	cat "$TEXT"/go-{goroutine,heap}.txt >in
	rejects 'line 15: another profile starts here' in
	rejects "no sample type 'cpu', only inuse_space, inuse_objects" -e cpu "$TEXT/go-heap.txt"
}

@test "Go: a mutex profile is multiplied by its period, unless Go has done so" {
	gives 'main.hold;sync.(*Mutex).Unlock 162' -e contentions "$TEXT/go-mutex.txt"
	gives 'main.main.gowrap1;main.hold;sync.(*Mutex).Unlock 162' -e contentions --focus hold "$TEXT/go26-mutex.txt"
	grep -v cycles "$TEXT/go-mutex.txt" >in
	rejects 'line 3: a delay in cycles, but no cycles/second' --input-format pprof-text in
}

@test "Go: a file that is cut short gives its whole records, and a damaged frame keeps its place" {
	head -n 5 "$TEXT/go-goroutine.txt" >in
	gives 'main.park 3' in
	warned 'cut short; it has 3 of the 4'
	head -n 8 "$TEXT/go-goroutine.txt" >in
	gives 'main.park 3' in
	warned 'line 8'
	head -n 6 "$TEXT/go-heap.txt" >in
	gives 'runtime.main;main.main;main.stock 23173497' in
	warned 'cut short; it has 40 of the 42 allocations'
	sed '4s/+0x/ /' "$TEXT/go-heap.txt" >in
	gives 'runtime.main;[unknown];main.stock 23173497' --focus stock in
	warned 'line 4'
}

@test "a gperftools heap profile gives what the program allocated, by name" {
	profile_heap
	folded heap >out
	no_warning
	[[ $(total out "$MAIN;stock") == 196608 && $(total out) == 196608 ]]
	folded -e alloc_objects heap >out
	[[ $(total out "$MAIN;stock") == 3 && $(total out "$MAIN;borrow") == 5 ]]
}

@test "a file that is newer than the profile gives no names, unless --symfs trusts it" {
	profile_heap
	touch -d '1 minute' shelves
	folded heap >out
	warned 'shelves may not be the file that was profiled.*--symfs'
	grep -q '\[shelves\];\[shelves\] 196608$' out
	folded --symfs / heap >out
	[[ $(total out "$MAIN;stock") == 196608 ]]
}

@test "a gperftools CPU profile has the samples that it took, plain or symbolized" {
	need cc google-pprof
	cc -O1 -o kiln "$WORKLOADS/kiln.c"
	LD_PRELOAD=libprofiler.so.0 CPUPROFILE=cpu ./kiln 200 2>log
	taken=$(sed -nE 's/^PROFILE: .* = ([0-9]+).*/\1/p' log)
	folded cpu >out
	no_warning
	[[ $(total out) == "$taken" ]]
	within "$(share out "$MAIN;.*glaze")" 50 100
	google-pprof --raw kiln cpu >raw 2>/dev/null
	rm kiln
	folded raw >out
	[[ $(total out) == "$taken" ]]
	within "$(share out ';main;.*glaze')" 50 100
}

@test "a jemalloc profile gives what the program allocated, by name" {
	need jeprof
	build_shelves
	LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:0,prof_accum:true ./shelves
	folded jeprof.*.heap >out
	no_warning
	[[ $(total out "$MAIN;stock") == 196608 && $(total out borrow) == 0 ]]
	folded -e alloc_space jeprof.*.heap >out
	[[ $(total out "$MAIN;borrow") == 20480 ]]
}

@test "sampled allocations are scaled by their chance of being sampled" {
	printf 'heap_v2/1024\n t*: 9: 9216 [0: 0]\n@ 0x11\n t*: 9: 9216 [0: 0]\n t0: 9: 9216 [0: 0]\n' >in
	gives '[unknown] 14579' in # 9216 / (1 - 1/e)
}

@test "a profile that lost its mappings gives its counts, and a damaged one its place" {
	head -n 6 "$TEXT/jemalloc.txt" >in
	folded in >out
	[[ $(total out) == 65536 ]]
	warned 'lists no mappings'
	head -c 320 "$TEXT/gperftools-cpu.prof" >in
	folded in >out
	[[ $(total out) == 1 ]]
	warned 'lists no mappings'
	printf '\377' | dd of=in bs=1 seek=52 conv=notrunc status=none
	rejects 'offset 40: a stack is damaged' in
}

# symbolized NAMES: a heap profile whose one address has those.
symbolized() {
	printf -- '--- symbol\n0x10 %s\n---\nheap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x11\n' "$1" >in
}

@test "symbols have inlined functions, up to a limit" {
	symbolized 'fire<0000000000001060>--Kiln::operator----glaze'
	gives 'fire;Kiln::operator--;glaze 8' in
	symbolized "$(seq -s -- -f f%g 258)"
	rejects 'address 0x11 has more inlined functions than the limit of 256' in
}

@test "too deep a stack and too many mappings are refused" {
	{ printf 'goroutine profile: total 1\n1 @' && yes ' 0x11' | head -n 524289 | tr -d '\n' && printf '\n\n'; } >in
	rejects 'deeper than the limit' in
	{ head -n 11 "$TEXT/gperftools-heap.txt" && seq -f '%g000-fffff000 r-xp 0 00:00 0 /kiln' 65537; } >in
	rejects 'line 65548: more mappings of code than the limit' in
}

@test "an upload is not named from the server's files by its paths alone" {
	profile_heap
	serve
	id=$(upload heap)
	jq -r .warnings reply >warnings
	grep -q 'No build id was recorded for .*shelves.*flameagent convert' warnings || fail "$(cat warnings)"
	run -1 grep Install warnings
	ask "/api/profiles/$id.folded" | grep '\[shelves\];\[shelves\] 196608$'
}

@test "a server with --symfs names an upload that has no build ids" {
	profile_heap
	install -D shelves "copy$PWD/shelves"
	serve --symfs copy
	answers 200 ';main;stock 196608' "/api/profiles/$(upload heap).folded"
}
