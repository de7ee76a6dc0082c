#!/usr/bin/env bats
# Files that we do not read are refused, by name where we can tell, and never misread.

load common
load import
load web

# named REGEX TEXT: that text, with its backslash escapes, is refused by that name.
named() {
	printf '%b' "$2" >in
	rejects "in: unsupported format: .*$1" in
}

# unknown TEXT
unknown() {
	printf '%b' "$1" >in
	rejects 'in: not a profile in any known format' in
}

@test "other profilers' files are refused by name" {
	named callgrind '# callgrind format\nevents: Ir\nfn=(1) glaze\n4 70\n5 9\n'
	named callgrind 'version: 1\ncreator: xdebug\nevents: Time\n\nfn=(1) glaze\n4 70\n5 9\n6 1\n7 2\n'
	named cachegrind 'desc: I1 cache:         32768 B, 64 B\nevents: Ir\nfn=glaze\n4 70\n'
	named massif 'desc: (none)\ncmd: ./kiln\ntime_unit: i\n'
	named DHAT '{"dhatFileVersion":2\n,"mode":"heap"\n}\n'
	named Gecko '{"meta":{"interval":1,"stackwalk":1},"threads":[{"samples":{}}]}'
	named 'jfr print' 'jdk.ExecutionSample {\n  stackTrace = [\n    Kiln.glaze() line: 3\n  ]\n}\n'
	named "bpftrace's JSON" '{"type": "attached_probes", "data": {"probes": 1}}\n'
	named 'offwaketime.*-f' '    waker:           kiln 41\n    glaze\n    --               --\n    main\n    target:          kiln 42\n        3\n'
	named gmon.out 'gmon\01\0\0\0\0\0\0\0'
	named gprof 'Flat profile:\n\n 99.0      0.05     0.05                1 glaze\n'
	named cProfile '   ncalls  tottime  percall  cumtime  percall filename:lineno(function)\n'
	named prof-process 'Statistical profiling result from v8.log, (9 ticks, 0 unaccounted).\n'
	named 'bzip2.*bzcat' 'BZh91AY&SY'
	named 'lz4.*lz4cat' '\04\042M\030'
}

@test "dumps of stacks and traces are refused by name, whatever their line ends" {
	for end in '\n' '\r\n'; do
		named sanitizer "    #0 0x4010 in glaze(int) k.cc:3$end    #1 0x7f20 in main (/bin/kiln+0x20)$end"
		named lldb "* thread #1$end  * frame #0: 0x0000000000401020 kiln\`main$end"
		named debug=2 "goroutine 1 [running]:${end}main.main()$end\t/k.go:3 +0x1d$end"
		named Valgrind "==41== Memcheck$end==41==    at 0x4010: main (k.c:3)$end"
		named strace "close(3)                                = 0${end}getpid() = 41$end"
		named strace "41    1700000000.000001 close(3) = 0$end"
		named ltrace "kiln->malloc(16)                 = 0x4010$end"
		named ftrace "# tracer: nop$end  kiln-41 [000] 7.000001: sched_switch: prev_pid=41$end"
		named trace-cmd "cpus=2$end  kiln-41 [000] 7.000001: sched:sched_switch: prev_pid=41$end"
	done
}

@test "perf's other reports, and our own pictures, are refused by name" {
	named 'perf report.*perf.data' "# Samples: 9  of event 'cycles'\n    90.00%  kiln  kiln  [.] glaze\n"
	named 'perf annotate' ' Percent |\tSource code & Disassembly of kiln\n    9.00 :   4010:  ret\n'
	named 'perf stat' " Performance counter stats for 'kiln':\n\n                61      page-faults\n"
	flameagent convert -q -o kiln.svg - <<<'kiln;glaze 1'
	rejects 'an SVG picture' kiln.svg
}

# shellcheck disable=SC2016 # the backticks are Markdown's
@test "logs, tables, settings and code are no profiles" {
	unknown '2026-01-01 12:00:01 started worker 1\n2026-01-01 12:00:02 listening on 80\n'
	unknown 'Jan  1 12:00:01 kiln cron[7]: started job 1\n'
	unknown '\033[1;32mINFO\033[0m the kiln has now reached 900\n'
	unknown '1700000000.000001: the door is open\n1700000000.000002: error: too hot\n'
	unknown 'name;shelf;place\nvase;2;left\nbowl;4;row 9\n'
	unknown 'vase\t31\t5\nbowl\t3\t6\n'
	unknown '1 20\n2 40\n3 80\n'
	unknown 'Heat:             900 C\nShelves:            4\nDoor:\tshut\n'
	unknown 'heat = 900\nshelves = 4\n'
	unknown '0000000000401000 <main>:\n  401000:\tc3                   \tret\n'
	unknown 'int heat = 0; // up to 900\nint shelves; // at most 4\n'
	unknown '#define HEAT 900\n#define SHELVES 4\n'
	unknown 'Version 1.5:\n\nAdd a shelf.\n\nVersion 1.4:\n\nFix the door.\n'
	unknown 'The default of `heat` is\n\n900\n'
	unknown 'Shelves:\n\n- vase (41)\n3\n'
	unknown 'The heat profile: total 4\nheap_v2/7\nis a path\n'
	unknown '{"meta":{"page":1},"threads":[{"title":"glaze"}]}'
	unknown '{"profiles":[{"name":"default"}],"shared":true}'
	unknown 'let shelves = @[\n  1, 2\n]\n'
	rejects 'not a profile' "$BATS_TEST_DIRNAME/../../import/perf/script_header.c"
}

@test "bare names with counts are folded stacks, and --input-format reads what detection refuses" {
	printf '(garbage collector) 2\nget heat /k.js:1:5 3\nmain 1\n' >in
	gives "$(<in)" in
	printf 'fire the kiln 2\nopen door 1\n' >in
	gives "$(<in)" in
	printf 'fire the kiln until it glows 2\nstatic unsigned long long int kiln::heat(int) 1\n' >in
	gives "$(<in)" in
	unknown 'The kiln is fired until it reaches 900\ndegrees, and then left to cool.\n'
	unknown 'Jan 11 12:00:01 kiln started the job 1\n'
	unknown 'open door 1\nThe door is open.\n'
	unknown 'open door 1\nheat: 900\n'
	echo 'kiln;glaze 1234567890123456' >in
	gives "$(<in)" in
	printf '1 20\n2 40\n' >in
	gives "$(<in)" --input-format folded in
}

@test "UTF-16 is read in the web's sandbox, which cannot load a converter" {
	serve
	for encoding in UTF-16 UTF-16LE UTF-16BE; do
		iconv -f UTF-8 -t "$encoding" <<<'kiln;glaze;é🔥 3' >in
		[[ $(ask "/api/profiles/$(upload in).folded") == 'kiln;glaze;é🔥 3' ]]
	done
}
