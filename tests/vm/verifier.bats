# The oldest kernel that we support has the strictest verifier. `make test-vm` does much more.
load ../cli/common

@test "our BPF loads and samples on Linux 6.1, far below the verifier's limit" {
	need_root
	need qemu-system-x86_64 busybox cpio apt-get
	cc -O2 -o deep "$WORKLOADS/deep.c"
	cat >job <<-'END'
		set -e
		flameagent daemon --engine bpf --off-cpu --dir /tmp/store 2>/tmp/log &
		until grep -qs 'sampling with' /tmp/log; do
			kill -0 $! || { cat /tmp/log; exit 1; }
			sleep 0.2
		done
		cp deep /tmp && /tmp/deep 1000 2
		grep -h verified_insns /proc/$!/fdinfo/*
		kill $! && wait $!
		flameagent query --dir /tmp/store --where process=deep -o -
	END
	"$ROOT/tests/vm/run" 6.1 bash job >printed || fail "$(cat printed)"
	awk '/^verified_insns/ { print $2 }' printed | sort -n >counts
	(($(wc -l <counts) >= 2))
	within "$(tail -n 1 counts)" 1000 500000
	# Under emulation, starting the program takes a good part of its time.
	grep '^deep;.*;spin' printed >spin.folded
	within "$(total spin.folded)" 100 250
	within "$(share spin.folded ';main;descend;.*;spin')" 95 100
}
