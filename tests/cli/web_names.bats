#!/usr/bin/env bats
# The web server names frames after the event, in a confined child.
# shellcheck disable=SC2154 # web.bash and common.bash set these variables

load common
load web

# Records ./deep, stripped, with perf. Its symbols are in deep.debug.
record_stripped() {
	need_root
	need perf
	build deep -g -fno-omit-frame-pointer -Wl,--build-id
	cp "$BATS_FILE_TMPDIR/bin/deep" whole
	objcopy --only-keep-debug whole deep.debug
	strip -o deep whole
	build_id=$(readelf -n deep | awk '/Build ID/ { print $3 }')
	perf record -q -N --no-bpf-event -e cpu-clock:u -g -o perf.data -- ./deep 3 0.2
}

@test "an uploaded perf.data is named from a file that only the server's user can read, for good" {
	record_stripped
	install -m 600 whole deep
	serve
	id=$(upload perf.data)
	[[ $(jq -r .warnings reply) != *@(deep|denied|--symfs)* ]] || fail "$(cat reply)"
	rm deep
	answers 200 ';spin' "/api/profiles/$id.folded"
}

@test "a missing file, another build and a file that is no program give one and the same reply" {
	record_stripped
	serve
	tell() {
		local id
		id=$(upload perf.data)
		jq 'del(.id, .date)' reply
		ask "/api/profiles/$id.folded" -D headers
		grep -v ^Date headers
	}
	rm deep
	tell >missing
	grep -q 'no file of the same build for .*deep[.,]' missing || fail "$(cat missing)"
	run -1 grep -e ';spin' -e --symfs missing
	build deep -g -Wl,--build-id=0x0123456789abcdef
	cp "$BATS_FILE_TMPDIR/bin/deep" deep
	tell | diff missing -
	echo text >deep
	tell | diff missing -
}

@test "a debug file that arrives later names the history, with no restart" {
	record_stripped
	mkdir debug
	serve --debug-dir debug
	id=$(upload perf.data)
	answers 200 ';\[deep\]' "/api/profiles/$id.folded"
	answers 200 '"name":"[^"]*/deep"' "/api/profiles/$id.top.json?by=module"
	answers 200 '\[deep\+0x' "/api/profiles/$id.folded?addresses"
	start=$(sed -n 's/.*deep+\(0x[0-9a-f]*\)\] .*/\1/p' reply | head -1)
	answers 200 '<svg' "/api/profiles/$id.svg" -G --data-urlencode "focus=^\[deep\+$start]$"
	grep -qF "[deep+$start]" reply
	mv deep.debug debug
	answers 200 ';spin' "/api/profiles/$id.folded"
	answers 200 ';spin' "/api/diff.folded?before=$id&after=$id"
}

@test "--symfs names an upload whose program has moved" {
	record_stripped
	install -D whole "copy$PWD/deep"
	rm deep
	serve --symfs copy
	answers 200 ';spin' "/api/profiles/$(upload perf.data).folded"
}

@test "a daemon's --debug-dir names its stored intervals on the page" {
	record_stripped
	mkdir debug
	background ./deep 3 600
	start_server flameagent daemon --dir store --interval 1s --pid "$pid" --debug-dir debug
	has_frames() { ask /api/query.folded | grep -qF '[deep]'; }
	eventually has_frames
	mv deep.debug debug
	answers 200 ';spin' /api/query.folded
	run -1 grep -F '[deep]' reply
}

@test "debuginfod is asked once, by build id, and its file names an upload" {
	record_stripped
	install -D deep.debug "served/buildid/$build_id/debuginfo"
	background python3 -um http.server -b 127.0.0.1 -d served 0 >mock.log 2>&1
	eventually grep -q 'port [0-9]' mock.log
	DEBUGINFOD_URLS=http://127.0.0.1:$(grep -oP 'port \K\d+' mock.log) \
		DEBUGINFOD_CACHE_PATH=$PWD/cache serve
	id=$(upload perf.data)
	is_named() { ask "/api/profiles/$id.folded" | grep -q ';spin'; }
	eventually is_named
	[[ $(grep -c "GET /buildid/$build_id/debuginfo" mock.log) == 1 ]]
}

@test "the namer keeps nothing of root but its access for reading" {
	need_root
	mkfifo input
	exec 5<>input
	background sh -c 'exec flameagent parse-upload --add-names <input'
	eventually grep -qP '^Seccomp:\t2$' "/proc/$pid/status"
	eventually grep -qP '^NoNewPrivs:\t1$' "/proc/$pid/status"
	grep -P '^Uid:(\t65534){4}$' "/proc/$pid/status"
	eventually grep -qP '^CapPrm:\t0+[24]$' "/proc/$pid/status"
}
