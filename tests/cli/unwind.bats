#!/usr/bin/env bats
# Whole stacks from binaries without frame pointers, through the BPF sampler.

load common

CFLAGS_BARE=(-D_GNU_SOURCE -O2 -fomit-frame-pointer -pthread)

setup_file() {
	gcc "${CFLAGS_BARE[@]}" -o "$BATS_FILE_TMPDIR/traps" "$WORKLOADS/traps.c"
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	TRAPS=$BATS_FILE_TMPDIR/traps
}

# profile [OPTION...] -- COMMAND...: writes out.folded, without kernel frames.
profile() {
	flameagent run -q -F 1999 --no-inline -o raw.folded "$@" >/dev/null
	sed -E 's/;[^;]*_\[k\]//g' raw.folded >out.folded
	(($(total out.folded) >= 100)) || fail "too few samples: $(total out.folded)"
}

# complete LEAST_PERCENT
complete() {
	within "$(share out.folded '\[truncated\]')" 0 "$(awk "BEGIN { print 100 - $1 }")" ||
		fail "$(grep -F '[truncated]' out.folded | cut -c1-300 | head -n 20)"
}

# always LEAF STACK [PERCENT]: 99% of the samples that match the first regex match the second, and some do.
always() {
	grep -E -- "$1" out.folded >leaf.folded || fail "no stack matches $1"
	within "$(share leaf.folded "$2")" "${3:-99}" 100 || fail "$(cut -c1-300 leaf.folded | head -n 20)"
}

# exact_depths COMPILER...
exact_depths() {
	local depth
	"$@" "${CFLAGS_BARE[@]}" -o deep "$WORKLOADS/deep.c"
	for depth in 100 1000 10000; do
		# At 10,000 frames one walk stands for several ticks, so 1% of a brief run is less than a walk.
		profile -F 997 -- ./deep "$depth" "$( ((depth < 10000)) && echo 0.3 || echo 1)"
		awk -v depth="$depth" '/;spin[; ]/ && !/^deep;\[truncated\];/ { count = $NF
			is_exact = /^deep;_start;/ && gsub(/;descend/, "") == depth
			print (is_exact ? "exact" : "wrong"), count }' out.folded >walks
		[[ $(share walks exact) == 100 ]] || fail "$* at depth $depth"
		# 10,000 frames are too many to copy, so they are cut until the agent has had a turn on the CPU.
		always ';spin[; ]' '^deep;_start;' "$( ((depth < 10000)) && echo 99 || echo 90)"
	done
}

@test "depth is exact with gcc and bfd: PIE, non-PIE and static" {
	exact_depths gcc -fuse-ld=bfd -fPIE -pie
	exact_depths gcc -fuse-ld=bfd -fno-PIE -no-pie
	exact_depths gcc -fuse-ld=bfd -static
}

@test "depth is exact with clang and lld: PIE, non-PIE and static" {
	exact_depths clang -fuse-ld=lld -fPIE -pie
	exact_depths clang -fuse-ld=lld -fno-PIE -no-pie
	exact_depths clang -fuse-ld=lld -static
}

@test "depth is exact with gcc and lld, and with clang and bfd" {
	exact_depths gcc -fuse-ld=lld
	exact_depths clang -fuse-ld=bfd
}

@test "python3's stacks are complete" {
	profile -- /usr/bin/python3 -c 'import json, re, decimal
for i in range(100): re.findall(r"\d+", json.dumps(list(range(9999)))); decimal.Decimal(i).exp()'
	complete 99.5
}

@test "perl's stacks are complete" {
	# shellcheck disable=SC2016 # Perl's variables
	profile -- perl -e 'for (1..15) { my %h = map { ("k$_" => $_) } 1..20000; my @k = sort keys %h }'
	complete 99.5
}

@test "the stacks of xz and sort are complete, in all their threads" {
	seq 300000 | rev >numbers
	profile -- xz -T2 --block-size=500K -c numbers
	complete 99.5
	profile -- sort --parallel=2 -g numbers
	complete 99.5
}

@test "stacks are complete in OpenSSL's assembly" {
	# Each algorithm takes a second by the clock, so they run side by side.
	# shellcheck disable=SC2016 # the inner shell's variable
	profile -- sh -c 'for algorithm in md5 sha1 sha256 sha512 "-evp sha3-256" ghash \
		"-evp aes-128-cbc" "-evp aes-256-gcm" "-evp aes-128-ctr" "-evp aes-128-xts" \
		"-evp chacha20-poly1305" "-evp camellia-128-cbc" rsa2048 rsa4096 ecdhp256 ecdhx25519; do
		openssl speed -seconds 1 -bytes 8192 $algorithm 2>/dev/null &
	done; wait'
	complete 99.5
}

@test "the stacks of a g++ -O2 compile are complete" {
	printf '#include <map>\n#include <string>\nint f(std::map<std::string, int> m) { return m["a"]; }\n' >map.cc
	profile -- g++ -O2 -c map.cc
	complete 99.5
}

@test "the stacks of a Rust release build are complete" {
	cat >busy.rs <<-'END'
		fn main() {
		    let mut map = std::collections::BTreeMap::new();
		    for i in 0..1_500_000u32 { map.insert((i % 5000).to_string(), i); }
		    println!("{}", map.len());
		}
	END
	# Its libraries' tables take long to build, and on a busy machine copies of stacks run out.
	flameagent run -F 199 -o compiler.folded -- rustc -C opt-level=3 busy.rs
	within "$(share compiler.folded '\[truncated\]')" 0 5
	profile -- ./busy
	complete 99.5
}

@test "500 processes of 5 ms have whole, named stacks" {
	# shellcheck disable=SC2016 # the inner shell's variable
	profile -F 997 -- sh -c 'for i in $(seq 500); do "$0" huge 0.005; done' "$TRAPS"
	complete 99
	always ';work ' '^traps;_start;.*;main;enter;in_huge;spin;work$'
	within "$(share out.folded ';work$')" 30 100
}

@test "a signal handler's stack goes on through the interrupted code, also from another stack" {
	local mode
	for mode in signal altstack; do
		profile -- "$TRAPS" "$mode" 0.15
		always ';work ' "^traps;_start;.*;main;enter;in_$mode;.*raise;.*;handler;spin;work$"
	done
}

@test "stacks are complete while signals are delivered and returned from" {
	profile -- "$TRAPS" sigreturn 0.3
	complete 99.5
}

@test "PLT stubs of bfd and lld keep their callers" {
	local linker
	for linker in bfd lld; do
		gcc "${CFLAGS_BARE[@]}" -fuse-ld=$linker -o traps "$WORKLOADS/traps.c"
		profile -F 9999 -- ./traps plt 0.4
		complete 99.5
		always 'sched_getcpu@plt ' ';main;enter;in_plt;sched_getcpu@plt$'
	done
}

@test "lazy binding keeps its callers" {
	profile -- env LD_BIND_NOT=1 "$TRAPS" plt 0.15
	complete 99.5
	always ';enter;.*_dl_fixup' '^traps;_start;.*;main;enter;in_plt;(.*;)?_dl_runtime_resolve'
}

@test "the vdso keeps its callers" {
	profile -- "$TRAPS" vdso 0.15
	complete 99.5
	within "$(share out.folded ';main;enter;in_vdso;[_a-zA-Z]*clock_gettime;')" 50 100
}

@test "vfork keeps its callers" {
	profile -- "$TRAPS" vfork 0.2
	complete 99.5
	always ';_*(libc_)?vfork ' '^traps;_start;.*;main;enter;in_vfork;[_a-z]*vfork$'
}

@test "realigned frames, huge frames and calls that never return are walked" {
	local mode
	for mode in realigned huge noreturn; do
		profile -- "$TRAPS" "$mode" 0.15
		always ';work ' "^traps;_start;.*;main;enter;in_$mode;(never_returns;)?spin;work$"
	done
}

@test "threads are complete from their first instruction to their last" {
	profile -- "$TRAPS" clone 0.3
	complete 99.5
}

@test "generated code with a frame pointer joins the native frames around it" {
	profile -- "$TRAPS" jit 0.15
	always ';work ' '^traps;_start;.*;main;enter;in_jit;\[jit\][^;]*;spin;work$'
}

@test "a library has whole stacks as soon as it is opened" {
	profile -- "$TRAPS" dlopen 0.3
	complete 100
	always ';adler32' '^traps;_start;.*;main;enter;in_dlopen;adler32'
}

@test ".debug_frame serves when there is no .eh_frame" {
	# No reading of instructions could get through the realigned frame.
	gcc "${CFLAGS_BARE[@]}" -g -fno-asynchronous-unwind-tables -o traps "$WORKLOADS/traps.c"
	profile -- ./traps realigned 0.15
	always ';work ' '^traps;_start;.*;main;enter;in_realigned;spin;work$'
}

@test "musl, which has no CFI, has complete stacks in threads and signal handlers" {
	local linking
	for linking in -pie -static; do
		musl-gcc "${CFLAGS_BARE[@]}" $linking -o traps "$WORKLOADS/traps.c"
		profile -- ./traps thread 0.15
		always ';work ' '^traps;[^;]*;[^;]*;thread_main;spin;work$'
		complete 99.5
		profile -- ./traps signal 0.15
		always ';work ' '^traps;_start;.*;main;enter;in_signal;.*;handler;spin;work$'
	done
}

@test "stripped Go is complete in frameless leaves, in its runtime and through cgo" {
	CC=gcc go build -ldflags='-s -w' -o mixed "$WORKLOADS/mixed.go"
	profile -- ./mixed leaf 0.15
	always ';main.leaf ' '^mixed;runtime.goexit;runtime.main;main.main;main.middle;main.leaf$'
	profile -- ./mixed runtime 0.4
	complete 97
	profile -- ./mixed cgo 0.4
	complete 97
	always ';main.leaf ' ';main.main;.*;runtime.asmcgocall;.*;crosscall2;.*;main.middle;main.leaf$'
}

@test "a copied stack follows Go from the system stack back to the goroutine's" {
	CC=gcc go build -o mixed "$WORKLOADS/mixed.go"
	# With no room for rules, every stack is copied.
	FLAMEAGENT_TEST_LIMITS=rules=2 profile -F 499 -- ./mixed callers 0.4
	always ';runtime.systemstack;runtime.callers' '^mixed;runtime.goexit;runtime.main;main.main;main.trace;' 95
}

@test "node's stacks are complete through generated code, builtins and C++" {
	profile -- node -e 'const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2);
		for (let i = 0; i < 60; i++) JSON.parse(JSON.stringify([...Array(9999).keys(), fib(27)]))'
	complete 99.5
}

@test "a damaged table costs that binary's stacks alone" {
	objcopy --dump-section .eh_frame=frames "$TRAPS" copy
	tr '\0' '\177' <frames >noise
	objcopy --update-section .eh_frame=noise "$TRAPS" damaged
	# shellcheck disable=SC2016 # the inner shell's variable
	profile -- sh -c './damaged huge 0.15; "$0" huge 0.15' "$TRAPS"
	always '^damaged;.*;work ' '^damaged;\[truncated\];work$'
	always '^traps;.*;work ' '^traps;_start;'
}

@test "a 32-bit process keeps its leaf, and is marked truncated" {
	cat >count.s <<-'END'
		.globl _start; .type count, @function
		_start: call count; mov $1, %eax; xor %ebx, %ebx; int $0x80
		count: mov $1000000000, %ecx; 1: dec %ecx; jnz 1b; ret; .size count, . - count
	END
	gcc -m32 -nostdlib -static -o count count.s
	./count || skip "this kernel runs no 32-bit programs"
	profile -- ./count
	within "$(share out.folded '^count;\[truncated\];count$')" 95 100
}
