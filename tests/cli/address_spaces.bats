# Names stay right while the processes of a live capture change their address spaces.
# shellcheck disable=SC2154 # background sets $pid

load common
load spaces

setup_file() {
	build_spaces_pairs
	build moves
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background
	[[ -z ${map:-} ]] || rm -f "$map"
}

profile() {
	flameagent run -q -o out.folded "$@"
}

@test "a forked child is named from its parent's mappings" {
	profile "$BUILT/alpha" fork 200
	halves out.folded 'main;.*in_parent' 'main;.*in_child'
}

@test "after exec the same address has the new program's name, with either engine" {
	local engine
	for engine in bpf perf; do
		profile --engine "$engine" "$BUILT/alpha" exec 200 "$BUILT/omega"
		halves out.folded '^alpha;.*alpha_work' '^omega;.*omega_work'
		absent out.folded '^alpha;.*omega_work|^omega;.*alpha_work'
	done
}

@test "a library that takes a closed one's address has its own names" {
	profile "$BUILT/alpha" plugins 200 "$BUILT/libalpha.so" "$BUILT/libomega.so" >addresses
	(($(sort -u addresses | wc -l) == 1))
	halves out.folded 'main;.*plugin_main;alpha_plug' 'main;.*plugin_main;omega_plug'
}

@test "libraries that take turns at one address keep their shares" {
	local turns=()
	for _ in {1..8}; do
		turns+=("$BUILT"/lib{alpha,omega}.so)
	done
	profile "$BUILT/alpha" plugins 40 "${turns[@]}" >/dev/null
	halves out.folded alpha_plug omega_plug
}

@test "processes of 5 ms are named after they have exited" {
	profile "$BUILT/alpha" brief 5 150 "$BUILT/omega"
	mostly out.folded '^omega;_start;.*main;omega_work' 60
	within "$(share out.folded '\[unknown\]')" 0 1
}

@test "a program that is deleted as soon as it has run is named" {
	cp "$BUILT/omega" passing
	profile sh -c './passing work 200; rm passing'
	mostly out.folded 'main;omega_work'
}

@test "a program that is overwritten in place never gets its successor's names" {
	cp "$BUILT/alpha" program
	cp "$BUILT/omega" next
	profile --group-by tid sh -c './program work 200; cp next program; ./program work 200'
	mostly out.folded omega_work 30
	(($(grep omega_work out.folded | cut -d';' -f1 | sort -u | wc -l) == 1))
}

@test "a reused pid has the names of whoever has it" {
	unshare --pid --fork --mount-proc flameagent run -q --group-by pid -o out.folded \
		"$BUILT/alpha" reuse 200 "$BUILT/alpha" "$BUILT/omega"
	halves out.folded '^[^;]*777.*alpha_work' '^[^;]*777.*omega_work'
}

@test "a process lives on after its main thread, and opens a library" {
	profile "$BUILT/alpha" orphan 200 ready "$BUILT/libomega.so" >/dev/null
	halves out.folded 'outlive_main;in_thread' 'outlive_main;.*omega_plug'
}

@test "attach names a process whose main thread is already gone" {
	background "$BUILT/alpha" orphan 60000 ready
	eventually test -e ready
	flameagent attach -q -F 997 -o out.folded "$pid" 1
	mostly out.folded 'outlive_main;in_thread'
}

@test "libraries that are opened while attach gets ready are named" {
	background /usr/bin/python3 "$WORKLOADS/late_loader.py" "$BUILT/libalpha.so" >printed
	eventually grep -q started printed
	FLAMEAGENT_TEST_LIMITS=all-runtimes=1 background flameagent attach -q -F 999 -o out.folded "$pid"
	eventually is_sampling "$pid"
	touch go
	wait "$pid"
	mostly out.folded ';<module> [^;]*;.*plugin_main;alpha_plug'
	absent out.folded ';\[unknown\]'
}

@test "the vdso is named, and walked through" {
	profile "$BUILT/alpha" vdso 300
	mostly out.folded 'main;ask_the_time;clock_gettime;([_a-z]*clock_gettime|\[vdso\])' 30
	absent out.folded 'ask_the_time;.*\[unknown\]'
}

@test "generated code is named after its process has exited, also in a forked child" {
	# shellcheck disable=SC2016
	profile sh -c 'echo $$ >pid; exec "$0" map-fork 200 from_map' "$BUILT/alpha"
	map=/tmp/perf-$(<pid).map
	mostly out.folded 'call_generated;from_map_\[j\]'

	profile "$BUILT/alpha" dump 200 from_dump
	mostly out.folded 'call_generated;from_dump_\[j\]'
}

@test "generated code keeps the name that it had when it was sampled" {
	# shellcheck disable=SC2016
	profile sh -c 'echo $$ >pid; exec "$0" map-exec 400 before after' "$BUILT/alpha"
	map=/tmp/perf-$(<pid).map
	mostly out.folded ';after_\[j\]' 30
	absent out.folded '^alpha;.*;after_|^exe;.*;before_'
	mostly out.folded ';before_\[j\]' 30

	# Samples of the second in which the name changed could have either, and so have none.
	for engine in bpf perf; do
		rm "$map"
		# shellcheck disable=SC2016
		profile --engine $engine sh -c 'echo $$ >pid; exec "$0" map-again 600 before after' "$BUILT/alpha"
		map=/tmp/perf-$(<pid).map
		mostly out.folded ';before_\[j\]' 20
		mostly out.folded ';after_\[j\]' 20
		absent out.folded ';call_again;.*;before_'
		(($(total out.folded ';call_again;.*;after_') == $(total out.folded ';after_')))
	done
}

@test "a rebuilt program with the path, size, time and build id of the last has its own names" {
	local name install
	for name in alpha omega; do
		build_spaces "$name" "${name}_work" -Wl,--build-id=0x0123456789abcdef
		touch -d 2001-01-01 "$name"
		ln -s program "as_$name"
	done
	[[ $(stat -c %s alpha) == "$(stat -c %s omega)" ]]
	for install in 'cp -p' 'cp -p --remove-destination'; do
		profile sh -c "$install alpha program; ./as_alpha work 200; $install omega program; ./as_omega work 200"
		absent out.folded '^as_alpha;.*omega_work|^as_omega;.*alpha_work'
		mostly out.folded '^as_omega;.*omega_work' 30
	done
	mostly out.folded '^as_alpha;.*alpha_work' 30
}

@test "a program that is linked, renamed or touched while it runs keeps its names" {
	cp "$BUILT/alpha" program
	profile sh -c './program ready 600 ready & until [ -e ready ]; do sleep 0.05; done; sleep 0.2
		ln program link; touch program; mv program moved; wait'
	mostly out.folded 'main;alpha_work' 70
}

@test "text that is moved onto other pages keeps its names and its unwind rules, with any linker" {
	local how linker
	for how in over memfd; do
		profile moves "$how" 0.3
		mostly out.folded '^moves;_start;.*;main;moved_caller;moved_leaf$'
	done
	for linker in bfd lld; do
		cc -D_GNU_SOURCE -O2 -fuse-ld="$linker" -o "moves_$linker" "$WORKLOADS/moves.c"
		background "./moves_$linker" remap 60 "ready_$linker"
		eventually test -e "ready_$linker"
		flameagent attach -q -F 997 -o out.folded "$pid" 500ms
		mostly out.folded '^moves_[a-z]*;_start;.*;main;moved_caller;moved_leaf$'
		kill "$pid"
	done
}

@test "a trampoline with no frame pointer, as under python -X perf, cuts no stack" {
	profile moves trampoline 0.3
	mostly out.folded '^moves;_start;.*;main;\[jit\]_\[j\];moved_caller;moved_leaf$' 90
}

@test "a name that the next snapshot of a map takes back is not used" {
	# shellcheck disable=SC2016
	profile sh -c 'echo $$ >pid; exec "$0" map-late 1300 before after' "$BUILT/alpha"
	map=/tmp/perf-$(<pid).map
	mostly out.folded 'call_generated;\[jit\]'
}

@test "a program whose mode or time changes before its first sample keeps its names" {
	local change
	for change in 'chmod 700' touch; do
		cp /usr/bin/bash own
		# A touched file is read again within a second.
		# shellcheck disable=SC2016
		profile -F 99 ./own -c "$change own"'; while read -r ns _ </proc/$$/schedstat && ((ns < 4000000000)); do :; done'
		mostly out.folded '^own;_start;.*;main;' 50
	done
}
