# Native code on arm64.
# shellcheck disable=SC2016,SC2034
load ../cli/common
load arm64

# QEMU interrupts only between blocks of instructions, unless each is made a block.
@test "signed frames without frame pointers are left at every instruction" {
	local mode FEWEST=3
	cross traps traps.c -fomit-frame-pointer -mbranch-protection=standard
	cross framed traps.c -mbranch-protection=standard
	VM_OPTIONS=-singlestep in_guest build 6.1 <<-'END'
		for mode in signal altstack realigned huge noreturn thread vdso plt sigreturn vfork clone; do
			echo "traps $mode 3"
		done >modes
		profile all -F 99 bash -c '. ./modes; LD_BIND_NOT=1 traps plt 2; framed jit 2'
	END
	holds all.folded '^traps' '^traps;[^[]|^traps;\[l|^traps$' 98
	for mode in signal altstack; do
		holds all.folded ";in_$mode;.*;work " "^traps;_start;.*;enter;in_$mode;raise;.*;handler;spin;work$"
	done
	holds all.folded ';work ' '^(traps|framed);(_start;.*;main;enter;in_|.*;thread_main;)'
	holds all.folded 'sched_getcpu@plt ' ';main;enter;in_plt;sched_getcpu@plt$'
	holds all.folded ';in_plt;\[ld-' '^traps;_start;.*;main;enter;in_plt;'
	holds all.folded ';in_vdso;' ';in_vdso;clock(_gettime|;|@|$)'
	holds all.folded '^framed;.*;work ' ';main;enter;in_jit;\[jit\];spin;work$'
}

@test "musl, Go and cgo, with pages of 16 KiB" {
	local musl
	musl=$("$BATS_TEST_DIRNAME/prepare" arm64-bookworm)/usr
	cross traps traps.c -fomit-frame-pointer -static -nostdlib -isystem "$musl/include/aarch64-linux-musl" \
		"$musl"/lib/aarch64-linux-musl/{crt1.o,libc.a} -lgcc "$musl/lib/aarch64-linux-musl/libc.a"
	GOARCH=arm64 CGO_ENABLED=1 CC=aarch64-linux-gnu-gcc "$TOOLS/go/bin/go" build -ldflags='-s -w' -o bin/mixed "$WORKLOADS/mixed.go"
	in_guest trixie 6.12 <<-'END'
		grep -q 'KernelPageSize: *16 kB' /proc/self/smaps
		for engine in bpf perf; do
			profile signal-$engine --engine $engine traps signal 1
			profile thread-$engine --engine $engine traps thread 1
			profile leaf-$engine --engine $engine mixed leaf 2
		done
		profile runtime mixed runtime 3
		profile cgo mixed cgo 6
	END
	for engine in bpf perf; do
		holds signal-$engine.folded ';work ' ';main;enter;in_signal;raise;.*;handler;spin;work$'
		holds thread-$engine.folded ';work ' '^traps;__clone;start;thread_main;spin;work$'
		holds leaf-$engine.folded ';main.leaf ' '^mixed;runtime.goexit;runtime.main;main.main;main.middle;main.leaf$'
	done
	holds runtime.folded . '^mixed;([^[]|\[l)' 90
	FEWEST=10 holds cgo.folded ';main.leaf ' '^mixed;\[truncated\];crosscall2;.*;main.middle;main.leaf$'
}

@test "each architecture converts the other's perf.data" {
	need_root
	local root whole='^traps;_start;.*;main;enter;in_signal;raise;.*;handler;spin;work$'
	root=$("$BATS_TEST_DIRNAME/prepare" arm64-bookworm)
	cross traps traps.c -fomit-frame-pointer -mbranch-protection=standard
	cross framed traps.c -mbranch-protection=standard

	# This machine's files, where the guest sees them.
	mkdir x86_64
	cc -D_GNU_SOURCE -O2 -o traps "$WORKLOADS/traps.c"
	perf record -q -N -e cpu-clock:u -F 199 --call-graph dwarf -o x86_64.data ./traps signal 0.5
	cp --parents "$PWD/traps" "$(realpath /lib/x86_64-linux-gnu/libc.so.6)" x86_64

	in_guest bookworm 6.1 <<-'END'
		flameagent convert --symfs x86_64 x86_64.data -o "$here/x86_64.folded"
		perf record -q -N -e cpu-clock:u -F 99 --call-graph dwarf -o "$here/dwarf.data" traps signal 2
		perf record -q -N -e cpu-clock:u -F 99 -g -o "$here/fp.data" framed huge 2
	END
	holds x86_64.folded ';work ' "$whole"

	mkdir -p arm64/tmp/work arm64/usr
	cp -r bin arm64/tmp/work
	mkdir arm64/usr/lib && cp -r "$root/usr/lib/aarch64-linux-gnu/"{libc.so.6,ld-linux-aarch64.so.1} arm64/usr/lib
	ln -s . arm64/usr/lib/aarch64-linux-gnu
	flameagent convert --symfs arm64 dwarf.data -o dwarf.folded
	flameagent convert --symfs arm64 fp.data -o fp.folded
	holds dwarf.folded ';work ' "$whole"
	holds fp.folded ';work ' ';main;enter;in_huge;spin;work$'
}
