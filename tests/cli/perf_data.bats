# Recordings that the real perf makes now, compared with what `perf script` says of them.
# shellcheck disable=SC2154 # bats sets $stderr, and background sets $pid

load common
load spaces

# The workload's tree: exactly 43 calls.
TREE="north$(printf ';[a-z]+%.0s' {1..42})\$"

setup_file() {
	build_spaces_pairs
}

setup() {
	need_root
	need perf
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$BATS_TEST_TMPDIR
}

teardown() {
	stop_background
	[[ -z ${map:-} ]] || rm -f "$map"
}

# By default perf copies no binary to ~/.debug here, and does not wait for news of BPF programs.
record() {
	perf record -q --no-bpf-event --no-buildid-cache -e cpu-clock -F 999 "$@"
}

convert() {
	flameagent convert --no-inline --no-annotate --weight samples -o - "$@"
}

# Reduces folded stacks to the thread and the workload's own functions. In the C library and the
# kernel, perf prefers other aliases, and names a return address where we name the call.
own_frames() {
	awk '{
		count = $NF; sub(/ [0-9]+$/, ""); depth = split($0, frames, ";"); stack = frames[1]
		for (i = 2; i <= depth; i++)
			if (frames[i] ~ /^(main|north|east|south|west|in_[a-z]+|[a-z]+_(work|plug))$/)
				stack = stack ";" frames[i]
		sums[stack " of " depth] += count
	} END { for (stack in sums) print stack, sums[stack] }' | sort
}

# Folds `perf script` without any help from the program under test.
fold_with_perf() {
	perf script --no-inline -F comm,tid,ip,sym -i "$1" | awk '
		function flush() { if (thread != "") print thread stack, 1; thread = stack = "" }
		/^\t/ { stack = ";" $2 stack; next }
		NF { flush(); NF--; gsub(/ /, "_"); thread = $0 }
		END { flush() }'
}

# agrees RECORDING: the same stacks, depths and counts as perf's.
agrees() {
	convert "$1" >ours.folded
	(($(total ours.folded) > 50))
	diff <(own_frames <ours.folded) <(fold_with_perf "$1" | own_frames)
}

@test "a file gives the stacks and counts of perf script" {
	record -g "$BUILT/alpha" tree 300
	agrees perf.data
	mostly ours.folded '^alpha;.*main;'"$TREE"
}

@test "kernel frames are named as perf names them" {
	record -g dd if=/dev/zero of=/dev/null bs=1M count=3000 status=none
	flameagent convert -o ours.folded perf.data
	mostly ours.folded ';vfs_read_\[k\];' 50
	(($(total ours.folded ';vfs_read_\[k\]') == $(fold_with_perf perf.data | grep -c ';vfs_read[; ]')))
}

@test "a pipe, standard input and a compressed copy read alike" {
	record -g -o - "$BUILT/alpha" fork 150 >pipe.data
	agrees pipe.data
	convert - < <(cat pipe.data) | cmp - ours.folded

	record -g "$BUILT/alpha" fork 150
	agrees perf.data
	convert - <perf.data | cmp - ours.folded
	gzip <perf.data | convert - | cmp - ours.folded
}

@test "perf's own messages in a pipe are passed over" {
	perf record --no-bpf-event -e cpu-clock -g -o - "$BUILT/alpha" work 100 2>&1 | cat >pipe.data
	grep -aq 'perf record: Woken up' pipe.data
	run -0 --separate-stderr flameagent convert -o ours.folded pipe.data
	[[ $stderr != *warning* ]]
	mostly ours.folded alpha_work
}

@test "-z is unpacked" {
	record -z -m 8 -g "$BUILT/alpha" tree 300
	agrees perf.data
}

@test "a --threads folder is merged, and its main file alone says so" {
	record --threads -g "$BUILT/alpha" exec 150 "$BUILT/omega"
	agrees perf.data
	halves ours.folded '^alpha;.*alpha_work' '^omega;.*omega_work'
	refuses 1 'name its folder' convert perf.data/data

	record --threads -z -g -o packed "$BUILT/alpha" fork 150
	convert packed >ours.folded
	halves ours.folded in_parent in_child
}

@test "names stay right after exec and dlclose" {
	record -g "$BUILT/alpha" exec 100 "$BUILT/omega"
	agrees perf.data
	absent ours.folded '^alpha;.*omega_work|^omega;.*alpha_work'

	record -g "$BUILT/alpha" plugins 100 "$BUILT/libalpha.so" "$BUILT/libomega.so" >addresses
	(($(sort -u addresses | wc -l) == 1))
	agrees perf.data
	halves ours.folded alpha_plug omega_plug
}

@test "threads are roots, and carry their process, pid and tid" {
	record -g "$BUILT/alpha" threads 100
	agrees perf.data
	halves ours.folded '^first_one;' '^second;'
	convert --group-by process,pid,tid perf.data >ids.folded
	mostly ids.folded '^alpha[^;]*;?[^;]*[0-9]+.*in_thread'
	convert --where thread=second perf.data >second.folded
	mostly second.folded '^second;' 100
}

@test "a process that was already running is named" {
	background "$BUILT/alpha" ready 60000 running
	eventually test -e running
	record -g -p "$pid" sleep 1
	convert perf.data >ours.folded
	mostly ours.folded '^alpha;.*main;alpha_work'
}

@test "of several events the fullest is shown, and -e chooses another" {
	record -g -e 'page-faults/period=1/' "$BUILT/alpha" work 400
	run -0 --separate-stderr flameagent convert -o clock.folded perf.data
	[[ $stderr == *'showing cpu-clock, and leaving out page-faults'* ]]
	convert -e page-faults perf.data >faults.folded
	perf script -G -F event >events
	(($(total clock.folded) == $(grep -c cpu-clock events)))
	(($(total faults.folded) == $(grep -c page-faults events)))
	refuses 1 'no samples of the event cycles; it has cpu-clock' convert -e cycles perf.data
}

@test "a group's counter values and a fixed period are read past" {
	perf record -q --no-bpf-event -N -e '{cpu-clock,page-faults}:S' -c 1000000 -g "$BUILT/alpha" work 200
	convert -e cpu-clock perf.data >ours.folded
	mostly ours.folded 'main;alpha_work'

	perf record -q --no-bpf-event -N -e cpu-clock -c 2000000 "$BUILT/alpha" work 200
	run -0 --separate-stderr flameagent convert --weight period -o time.folded perf.data
	[[ $stderr == *'no call chains'*'-g'* ]]
	(($(total time.folded) == 2000000 * $(perf script -F ip | wc -l)))
	mostly time.folded '^alpha;alpha_work$'
}

@test "stack copies are unwound without frame pointers" {
	build_spaces bare bare_work -O2 -fomit-frame-pointer
	record --call-graph dwarf ./bare tree 200
	convert perf.data >ours.folded
	mostly ours.folded '^bare;_start;.*main;'"$TREE"
	diff <(grep north ours.folded | own_frames) <(fold_with_perf perf.data | grep north | own_frames)

	record --call-graph dwarf,256 ./bare tree 100
	convert perf.data >short.folded
	mostly short.folded '^bare;\[truncated\];(north|east|south|west)'
}

@test "generated code is named from a perf map, also under --symfs, and from a jitdump" {
	record -g "$BUILT/alpha" map-fork 100 from_map
	map=/tmp/perf-$(perf script --show-task-events -F pid | awk '/COMM exec/ { print $1 }').map
	flameagent convert -o ours.folded perf.data
	mostly ours.folded 'call_generated;from_map_\[j\]'

	mkdir -p copy/tmp
	mv "$map" copy/tmp
	flameagent convert -o ours.folded perf.data
	mostly ours.folded 'call_generated;\[jit\]'
	flameagent convert --symfs copy -o ours.folded perf.data
	mostly ours.folded ';from_map_\[j\]'

	record -g "$BUILT/alpha" dump 100 from_dump
	flameagent convert -o ours.folded perf.data
	mostly ours.folded 'call_generated;from_dump_\[j\]'
}

@test "a killed recording and a cut one give what they hold" {
	background "$BUILT/alpha" work 60000
	local target=$pid
	background perf record -q --no-bpf-event -e cpu-clock -m 2 -g -p "$target"
	has_grown() { (($(stat -c %s perf.data 2>/dev/null || echo 0) > 100000)); }
	eventually has_grown
	stop_background
	run -0 --separate-stderr flameagent convert -o killed.folded perf.data
	[[ $stderr == *'perf did not finish it'* ]]
	mostly killed.folded 'main;alpha_work'

	# perf writes one CPU's records after another's, so the cut could lose the mappings.
	taskset -p -c 0 "$BASHPID"
	record -g -o whole.data "$BUILT/alpha" tree 300
	head -c 60001 whole.data >cut.data
	run -0 --separate-stderr flameagent convert -o cut.folded cut.data
	[[ $stderr == *'cut short at offset '* ]]
	mostly cut.folded 'main;.*north'
}

@test "a rebuilt program gives no wrong names, and is found by --symfs, --debug-dir or the cache" {
	cp "$BUILT/alpha" program
	record -g ./program work 100
	record -g -o - ./program work 100 >pipe.data
	cp "$BUILT/omega" other
	mv other program

	local input
	for input in perf.data pipe.data; do
		run -0 --separate-stderr flameagent convert -o ours.folded "$input"
		[[ $stderr == *"no names from $PWD/program: "* ]]
		mostly ours.folded '\[program\];\[program\]'
	done
	convert - < <(cat perf.data) >ours.folded
	absent ours.folded omega_work

	install -D "$BUILT/alpha" "copy$PWD/program"
	convert --symfs copy pipe.data >ours.folded
	mostly ours.folded 'main;alpha_work'

	local id
	id=$(readelf -n "$BUILT/alpha" | awk '/Build ID/ { print $3 }')
	mkdir -p "debug/.build-id/${id:0:2}"
	objcopy --only-keep-debug "$BUILT/alpha" "debug/.build-id/${id:0:2}/${id:2}.debug"
	convert --debug-dir debug perf.data >ours.folded
	mostly ours.folded 'main;alpha_work'

	perf buildid-cache --add "$BUILT/alpha"
	convert perf.data >ours.folded
	mostly ours.folded 'main;alpha_work'
}

@test "another kernel gives no wrong names, and --kallsyms gives the right ones" {
	record -g dd if=/dev/zero of=/dev/null bs=1M count=2000 status=none
	flameagent convert -o same.folded perf.data
	python3 - "$(perf buildid-list -k)" <<-'END'
		import sys
		ours = bytes.fromhex(sys.argv[1])
		data = open("perf.data", "rb").read()
		open("other.data", "wb").write(data.replace(ours, ours[::-1]))
		# As after a reboot, which loads the kernel elsewhere.
		with open("kallsyms", "w") as moved:
		    for address, rest in (line.split(" ", 1) for line in open("/proc/kallsyms")):
		        moved.write(f"{max(int(address, 16) - 0x200000, 0):016x} {rest}")
	END
	run -0 --separate-stderr flameagent convert -o other.folded other.data
	[[ $stderr == *'kernel frames have no names'*--kallsyms* ]]
	absent other.folded '[a-z]_\[k\]'
	mostly other.folded '\[kernel\]_\[k\]' 50

	flameagent convert --kallsyms kallsyms -o other.folded other.data
	(($(total other.folded vfs_read) == $(total same.folded vfs_read)))
	mostly other.folded vfs_read 50

	# The folder that --kcore makes.
	install -D kallsyms folder/kcore_dir/kallsyms
	cp other.data folder/data
	flameagent convert -o - folder | cmp - other.folded
}

@test "records that perf lost are counted once" {
	background "$BUILT/alpha" work 60000
	background perf record -q --no-bpf-event -N -e cpu-clock -m 1 -g -p "$pid"
	exceeds() { (($(stat -c %s perf.data 2>/dev/null || echo 0) > $1)); }
	has_lost() {
		kill -STOP "$pid"
		sleep 0.2
		kill -CONT "$pid"
		eventually exceeds $(($(stat -c %s perf.data) + 20000))
		flameagent convert -o - perf.data 2>&1 >/dev/null | grep -q 'perf lost'
	}
	eventually exceeds 20000
	eventually has_lost
	kill -INT "$pid"
	wait "$pid" || true

	# A ring tells of a loss with its next record, which may never come once the program has moved
	# to another CPU. From 6.1, perf ends with totals that hold those losses and the told ones.
	local told totals
	read -r told totals < <(perf report -D 2>/dev/null | awk -F : '
		/PERF_RECORD_LOST:/ { told += $NF }
		/PERF_RECORD_LOST_SAMPLES:/ { totals += $NF }
		END { print told + 0, totals + 0 }')
	((told > 0))
	run -0 --separate-stderr flameagent convert -o ours.folded perf.data
	[[ ${stderr//,/} == *"perf lost $((totals ? totals : told)) record"* ]]
}

@test "a recording without samples says why" {
	perf record -q --no-bpf-event -N -e cpu-clock -c 1000000000 true
	refuses 1 'no samples: .*too brief' convert perf.data
	perf stat record -e task-clock -o stat.data true 2>/dev/null
	refuses 1 'no samples: .*perf stat' convert stat.data
}
