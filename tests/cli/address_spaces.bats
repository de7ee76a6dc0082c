# Names stay right while the processes of a live capture change their address spaces.
# shellcheck disable=SC2154 # background sets $pid

load common
load spaces

setup_file() {
	build_spaces_pairs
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
