# Each kernel's verifier refuses other things. `make test-vm` does much more.
load ../cli/common
load verifier

@test "our BPF loads and samples on Linux 6.1, far below the verifier's limit" {
	need_root
	need qemu-system-x86_64 busybox cpio apt-get
	cc -O2 -o deep "$WORKLOADS/deep.c"
	in_guest 6.1 <<-'END'
		flameagent daemon --engine bpf --wall --wakers --dir /tmp/store 2>/tmp/log &
		until grep -qs 'sampling with' /tmp/log; do
			kill -0 $! || { cat /tmp/log; exit 1; }
			sleep 0.2
		done
		cp deep /tmp && /tmp/deep 1000 2
		verified $!
		kill $! && wait $!
		flameagent query --dir /tmp/store --where process=deep -o -
		flameagent query --dir /tmp/store --wall -o - | sed 's/^/wall:/'

		# Each kind of profile leaves the verifier other code to check, in every runtime's copy.
		export FLAMEAGENT_TEST_LIMITS=all-runtimes=1
		list='verified $PPID'
		flameagent run --engine bpf -o /tmp/cpu.folded sh -c "$list"
		# Under emulation the first walks can use up the time budget, which a sleep restores.
		flameagent run --engine bpf --off-cpu --wakers -o /tmp/waits.folded sh -c "$list; sleep 0.5; sleep 0.5"
		sed 's/^/off-cpu:/' /tmp/waits.folded
	END
	# Wall time's 7 programs; then 2 with 5 copies of one, and 4 with 5 copies of two.
	check_verified $((7 + 7 + 14))
	# Under emulation, starting the program takes a good part of its time.
	grep '^deep;.*;spin' printed >spin.folded
	within "$(total spin.folded)" 100 250
	within "$(share spin.folded ';main;descend;.*;spin')" 95 100
	within "$(total printed '^wall:deep;.*;spin')" 1000000 60000000
	within "$(total printed '^off-cpu:sleep;.*;\[woken by\];\[timer\]')" 490000 60000000
}

@test "every runtime's walk loads for wall time on Linux 6.1, and those of scripts sample" {
	need_root
	need qemu-system-x86_64 busybox cpio apt-get ruby php perl
	cp "$WORKLOADS"/scripts/scenes.* "$WORKLOADS/chains.py" .
	in_guest 6.1 <<-'END'
		cp scenes.* chains.py /tmp && cd /tmp
		pids=''
		start() {
			nice -n 19 "$@" method 600 &
			pids+=${pids:+,}$!
		}
		start /usr/bin/python3 -IS chains.py
		start ruby --disable-gems scenes.rb
		start php -n scenes.php
		start perl scenes.pl
		export FLAMEAGENT_TEST_LIMITS=all-runtimes=1
		flameagent daemon --engine bpf --wall --wakers --pid "$pids" --interval 3s --dir store 2>log &
		until (($(grep -hso 'spin ([^;]*)' store/latest.folded | sort -u | wc -l) == $(tr , ' ' <<<"$pids" | wc -w))); do
			kill -0 $! && ! grep -q 'cannot load' log && ((SECONDS < 400)) || { cat log store/latest.folded; exit 1; }
			sleep 1
		done
		verified $!
		cat store/latest.folded
		kill $(jobs -p)
	END
	check_verified $((7 + 5 * 3))
	grep -q 'Kiln\.fire ([^;]*chains\.py);spin ' printed
	grep -q 'Shop::Kiln#fire (scenes\.rb);.*#spin ' printed
	grep -q 'Kiln::fire ([^;]*scenes\.php);spin ' printed
	grep -q 'Shop::Kiln::fire (scenes\.pl);main::spin ' printed
}

# Unlike 6.1, it follows each loop until its state repeats.
@test "every kind of profile loads on Linux 6.12, with every runtime's walk" {
	need_root
	need qemu-system-x86_64 busybox cpio apt-get
	in_guest 6.12 <<-'END'
		export FLAMEAGENT_TEST_LIMITS=all-runtimes=1
		for kind in '' '--off-cpu --wakers' '--wall --wakers'; do
			flameagent run --engine bpf $kind -o /tmp/out.folded sh -c 'verified $PPID'
		done
	END
	check_verified $((7 + 14 + 7 + 5 * 3))
}
