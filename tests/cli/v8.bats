#!/usr/bin/env bats
# JavaScript frames of a node that was started with no flags.
# shellcheck disable=SC2154

load common
load daemon
load v8

# Of the samples at the bottom of the recursion, which alone have a known depth.
recursion_is_exact() {
	awk '/;(work|collect|spin) |Builtins_CallApi|Heap::CollectGarbage/ && /Builtins_JSEntry|^[^;]*;\[truncated\]/ { all += $NF; count = $NF
		if (!/\[truncated\]|\[jit\]/ && gsub(/;descend [^;]*scenes.js:16:17_\[[ij]\]/, "") == 2000) exact += count }
		END { print exact " of " all " are exact"; exit !(all > 300 && exact >= 0.99 * all) }' out.folded
}

check_recursion() {
	start "$node" "$SCENES" deep && sample 1000
	recursion_is_exact
	start "$node" --jitless "$SCENES" deep 2>/dev/null && sample 1000
	recursion_is_exact
	start "$node" --expose-gc "$SCENES" collected && sample 1500
	recursion_is_exact
}

@test "a recursion 2,000 deep is exact: by default, with no JIT, and under forced collections" {
	on_each_node check_recursion
}

# at NAME: the frame of that function, running its marked line.
at() {
	echo "$1 $PLACE \([^;]*scenes\.js:$(grep -n "line of $1" "$SCENES" | cut -d: -f1)\)"
}

check_tiers() {
	local no_maglev=()
	! "$node" --v8-options | grep -q -- '--maglev ' || no_maglev=(--no-maglev)

	start "$node" --no-opt --no-sparkplug "${no_maglev[@]}" "$SCENES" calls && sample 300 --lines
	mostly "$(at outer)_\[j\];$(at middle)_\[j\];$(at spin)_\[j\];Builtins_[A-Za-z]*Handler" ';spin ' 80
	start "$node" --no-opt "${no_maglev[@]}" "$SCENES" calls && await_cpu "$target" 100 && sample 300 --lines
	mostly "$(at outer)_\[j\];$(at middle)_\[j\];$(at spin)_\[j\](;Builtins_[A-Za-z]*_Baseline|$)" ';spin ' 80
	start "$node" "${no_maglev[@]}" "$SCENES" calls && await_cpu "$target" 400 && sample 300 --lines
	mostly "$(at outer)_\[[ij]\];$(at middle)_\[[ij]\];$(at spin)_\[i\]" ';spin ' 80
}

@test "each tier gives the running line, and inlined functions are frames" {
	on_each_node check_tiers
}

check_tiny_calls() {
	local engine
	for engine in bpf perf; do
		start "$node" --jitless "$WORKLOADS/v8/tiny_calls.js" 2>/dev/null && sample 300 --engine $engine
		keep_tiny_calls out.folded
		mostly "$TINY_CALLS" '^;main' 98
	done
}

@test "a function that is being entered is not taken for its caller" {
	on_each_node check_tiny_calls
}

check_mixed() {
	start "$node" "$SCENES" mixed && sample 1000
	mostly '^[^;]*;_start;.*Builtins_JSEntry' 'scenes\.js' 99
	mostly ";sorts $JS;Builtins_ArrayPrototypeSort;(Builtins_[A-Za-z]*;)+compare $JS" ';compare ' 90
	mostly ";matches $JS;(Builtins_[A-Za-z]*;)+RegExp: \(a\|b\)\+c.d_\[j\]" ';matches ' 50
	mostly ";reads $JS;.*readSync node:fs:.*;uv_fs_read;.*vfs_read_\[k\]" 'vfs_read' 90
	mostly ";crosses $JS;.*;imported $JS" ';imported ' 90
}

@test "builtins, regular expressions, WebAssembly, libuv and the kernel are in order" {
	on_each_node check_mixed
}

check_strings() {
	start "$node" --no-opt --max-lazy "$SCENES" strings && sample 600
	local frame
	for frame in '窯𠮷 /två/窯.js:4:16' 'joined /a/concatenated/path/of/a/script.js:1:17' \
		'sliced /a/sliced/path/of/a/script.js:1:17' "$(printf 'n%.0s' {1..1024})... /long.js:1:100011" \
		'far /far.js:1000000:20000014'; do
		grep -qF ";${frame}_[j];spin " out.folded || fail "no $frame"
	done
}

@test "names and scripts may be two-byte, concatenated, sliced or enormous" {
	on_each_node check_strings
}

check_churn() {
	start "$node" --expose-gc --stress-compaction "$SCENES" churn && sample 1500
	grep -oE ';[^;]*(f1[0-9]{6}|/churn/)[^;]*' out.folded | sed -E 's/_\[[ij]\].*//' | sort -u >frames
	(($(wc -l <frames) >= 5))
	run -1 grep -vE '^;(f([0-9]+) /churn/\2\.js:1:19|\(anonymous\) /churn/[0-9]+\.js:1:1)$' frames
}

@test "functions that are moved and freed never get another's name" {
	on_each_node check_churn
}

check_workers() {
	start "$node" "$SCENES" workers && await_cpu "$target" 400 && sample 600 --group-by tid
	mostly ';(alpha /alpha|omega /omega)\.js:1:16_\[[ij]\];spin ' ';spin ' 90
	[[ $(grep -E ';(alpha|omega) ' out.folded | sed -E 's/;.*;(alpha|omega) .*/ \1/' | sort -u | wc -l) == 2 ]]
	grep -q ';alpha ' out.folded && grep -q ';omega ' out.folded
}

@test "worker threads have their own functions" {
	on_each_node check_workers
}

# With its binaries deleted V8 cannot map its builtins again, and copies them to anonymous memory.
check_container() {
	local program library
	program=$("$node" -p process.execPath)
	library=$(ldd "$program" | awk '/libnode/ { print $3 }')
	rm -rf app && mkdir -p app/bin
	strip -o app/bin/server "$program"
	[[ -z $library ]] || strip -o "app/${library##*/}" "$library"
	cp "$SCENES" app

	# shellcheck disable=SC2016 # for the inner shell
	LD_LIBRARY_PATH=/mnt:${library%/*} start unshare --mount --pid --fork --kill-child sh -c \
		'mount --bind app /mnt && exec 4</mnt/bin/server && rm app/bin/server && mount -t proc none /proc &&
		exec /proc/self/fd/4 /mnt/scenes.js mixed'
	target=$(pgrep -P "$target")
	sample 1000
	mostly "Builtins_JSEntry;.*;sorts /mnt/$JS;Builtins_ArrayPrototypeSort;.*compare $JS" ';compare ' 90
}

@test "a stripped and renamed node in a container has the same names" {
	need unshare strip
	on_each_node check_container
}

# The first few may end before their unwind table and BPF program are ready.
check_brief() {
	# shellcheck disable=SC2016 # for the inner shell
	flameagent run -q --no-runtime-flags -F 997 -o out.folded \
		sh -c 'for _ in $(seq 20); do "$0" "$1" calls 70; done' "$node" "$SCENES"
	(($(total out.folded ";repeat $JS;.*spin $JS") >= 30))
}

@test "nodes that live 100 ms keep their names" {
	on_each_node check_brief
}

check_off_cpu() {
	start "$node" "$SCENES" sleeps
	flameagent attach -q --off-cpu -o out.folded "$target" 1
	kill "$target"
	mostly ";_start;.*;repeat $JS;naps $JS;.*futex.*_\[k\]" 'AtomicsWait|FutexEmulation' 90
}

@test "--off-cpu shows the function that waits" {
	on_each_node check_off_cpu
}

check_daemon() {
	rm -rf store
	start "$node" "$SCENES" calls
	start_daemon --pid "$target"
	await_cpu "$target" 1500
	stop_daemon
	kill "$target"
	stored && mv stored.folded out.folded
	mostly ";_start;.*;repeat $JS;.*spin $JS" 'Builtins_JSEntry' 80
}

@test "the daemon stores the names" {
	on_each_node check_daemon
}

@test "an unknown V8 gets one warning, and no names of ours" {
	need "$TOOLS/node12/bin/node"
	start "$TOOLS/node12/bin/node" -e 'fs.writeFileSync("ready", ""); (function spin() { for (;;); })()'
	sample 300
	[[ $(grep -c 'cannot read V8 7\.8.*--perf-basic-prof' log) == 1 ]] || fail "$(cat log)"
	[[ $(total out.folded ';spin') == 0 ]]
	mostly '\[jit\]' '^' 50
}

@test "Bun gets one warning" {
	echo "BUN_1.2 { global: napi_create_object; };" >versions
	echo 'int napi_create_object(void) { return 0; }' >api.c
	cc -D_GNU_SOURCE -O2 -pthread -rdynamic -Wl,--version-script=versions -o bun api.c "$WORKLOADS/deep.c"
	flameagent run -o out.folded ./bun 3 0.2 2>log
	[[ $(grep -c 'Bun is not supported' log) == 1 ]] || fail "$(cat log)"
}
