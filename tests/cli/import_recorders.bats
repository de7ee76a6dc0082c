#!/usr/bin/env bats
# Text that the real perf and node write, checked against their own reports.

load common
load import

# counts_by_leaf FILE: "COUNT NAME" for folded stacks.
counts_by_leaf() {
	awk '{ count = $NF; sub(/ [0-9]+$/, ""); sub(/.*;/, ""); sum[$0] += count }
		END { for (name in sum) print sum[name], name }' "$1" | sort
}

record_kiln() {
	need_root
	need perf cc
	cc -O1 -g -fno-omit-frame-pointer -o kiln "$WORKLOADS/kiln.c"
	perf record -q -N --no-bpf-event -o perf.data -e cpu-clock:u -F 999 "$@" ./kiln 100
}

# Folded stacks from main on. A frame without a name is an address to perf, and a module to us.
under_main() {
	sed -nE 's/;(0x[0-9a-f]+|\[[^];]*\])/;unnamed/g; s/^(.*;)?main;//p' |
		awk '{ sum[$1] += $2 } END { for (stack in sum) print stack, sum[stack] }' | sort
}

@test "perf text gives the stacks and counts of perf report" {
	record_kiln -g
	perf script -i perf.data >text
	folded text >out
	no_warning
	perf report -i perf.data --stdio --no-children -n -g folded,0,caller,count -s comm 2>/dev/null |
		awk '/^[0-9]+ / { print $2, $1 }' | under_main >reported
	[[ $(total reported) -gt 50 ]]
	under_main <out | diff - reported
}

@test "every set of perf script's fields gives the same counts" {
	for option in -g --sample-cpu; do
		record_kiln "$option"
		perf script -i perf.data -F ip,sym,dso | folded - >out
		counts_by_leaf out | grep -v '\[' >expected
		grep -q glaze expected
		for fields in ip,sym comm,ip,sym tid,period,ip,sym event,ip,sym comm,pid,tid,event,ip,sym \
			comm,time,ip,sym +misc,+pid +srcline +insn,+insnlen; do
			perf script -i perf.data -F "$fields" --ns --header --show-task-events | folded - >out
			counts_by_leaf out | grep -v '\[' | diff - expected || fail "$option -F $fields"
			run -1 grep unreadable warnings
		done
	done
}

# Node 12 spoils one report in 30. Its reader compares only the low 32 bits of addresses, and so can
# take compiled code for a library's; and its last SIGPROF can kill it. Neither involves us.
record_v8_log() {
	"$1" --prof --no-logfile-per-isolate --logfile=v8.log "$WORKLOADS/kiln.js" 400 &&
		"$1" --prof-process v8.log >report 2>/dev/null &&
		sed '/Bottom up/q' report | grep -q '\*glaze '
}

# check_v8_log NODE
check_v8_log() {
	need "$1" nm
	eventually record_v8_log "$1"
	folded v8.log >out

	[[ $(total out) == $(sed -n 's/.* (\([0-9]*\) ticks, .*/\1/p' report) ]]
	[[ $(total out 'garbage collector') == $(awk '$NF == "GC" { print $1 }' report) ]]
	glaze=$(awk '/Bottom up/ { exit } /glaze .*kiln.js/ { sum += $1 } END { print sum }' report)
	# node adds some of the interpreter's handlers to the function that they run.
	frame=';glaze /[^;]*/kiln.js:[0-9]+:[0-9]+'
	within "$glaze" "$(total out "$frame\$")" "$(total out "$frame(;(Builtin|BytecodeHandler):[^;]*)*\$")"
	[[ $(total out ';mix, é b /[^;]*/kiln.js:.*;v8::internal::JsonParser') -gt 0 ]]
	[[ $(total out ';v8::internal::Builtin_JsonParse;v8::internal::Builtin_JsonParse') == 0 ]]
	[[ $(total out ';v8::internal::Builtin_JsonParse;') -gt 0 ]]
}

@test "a log of node 12 gives the totals of --prof-process" {
	check_v8_log "$TOOLS/node12/bin/node"
}

@test "a log of the system's node gives the totals of --prof-process" {
	check_v8_log node
}

@test "a log of node 26 gives the totals of --prof-process" {
	check_v8_log "$TOOLS/node26/bin/node"
}

@test "a function has one spelling in node's log, cpuprofile and trace" {
	need node
	node --prof --no-logfile-per-isolate --logfile=v8.log --no-opt "$WORKLOADS/kiln.js" 200
	node --cpu-prof --cpu-prof-name=kiln.cpuprofile --no-opt \
		--trace-event-categories disabled-by-default-v8.cpu_profiler "$WORKLOADS/kiln.js" 200
	for input in v8.log kiln.cpuprofile node_trace.1.log; do
		folded "$input" >out
		grep -o ';glaze [^; ]*' out | sort -u >>spellings
	done
	[[ $(uniq -c spellings) =~ ^\ *3\ \;glaze\ /.*/kiln.js:[0-9]+:[0-9]+$ ]]
}
