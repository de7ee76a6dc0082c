# What CI runs on arm64. `make test-arm64` adds arm64_native.bats and arm64_runtimes.bats.
# shellcheck disable=SC2016
load ../cli/common
load arm64

@test "on arm64, our BPF loads on Linux 6.1, and both engines walk signed frames on and off CPU" {
	cross deep deep.c -fomit-frame-pointer -mbranch-protection=standard
	in_guest build 6.1 <<-'END'
		profile bpf --engine bpf deep 1000 1
		profile perf --engine perf deep 100 1
		# Under emulation the first walks can use up the time budget, which a sleep restores.
		flameagent run -o "$here/waits.folded" --engine bpf --off-cpu --wakers sh -c 'sleep 0.5; sleep 0.5'
		profile wall --engine bpf --wall --wakers sh -c 'sleep 0.5; sleep 0.5'
	END
	fold_recursion descend bpf.folded >short.txt
	holds short.txt ';spin' '^deep;_start;.*;main;descend[*]1000;spin' 90
	fold_recursion descend perf.folded >short.txt
	holds short.txt ';spin' '^deep;_start;.*;main;descend[*]100;spin' 90
	within "$(total waits.whole '^sleep;[^;]*;__libc_start_main;.*nanosleep.*_\[k\];\[woken by\];\[timer\]')" 490000 60000000
	within "$(total wall.folded '^sleep;.*nanosleep')" 490000 60000000
}
