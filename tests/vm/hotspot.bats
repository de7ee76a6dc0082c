# verifier.bats only loads the sampler's copy for HotSpot. Here it walks a JVM.
load ../cli/common

walks_java_on() {
	need_root
	need qemu-system-x86_64 cpio apt-get java javac
	javac -d . "$WORKLOADS/hotspot/Recursion.java"
	cat >job <<-'END'
		set -e
		java -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp . Recursion 100 >/tmp/out &
		jvm=$!
		flameagent daemon --engine bpf --wall --wakers --pid $jvm --interval 2s --dir /tmp/store &
		until grep -qs 'Recursion.spin' /tmp/store/latest.folded; do
			kill -0 $! $jvm
			sleep 0.5
		done
		cat /proc/$!/fdinfo/* 2>/dev/null | grep verified_insns
		cat /tmp/store/latest.folded
		kill $! $jvm
	END
	"$ROOT/tests/vm/run" "$1" bash job >printed || fail "$(cat printed)"
	run -1 grep 'cannot load' printed
	awk '/^verified_insns/ { print $2 }' printed | sort -n >counts
	echo "# verified instructions: $(xargs <counts)" >&3
	(($(wc -l <counts) >= 4))
	within "$(tail -n 1 counts)" 1000 500000
	grep -Eq 'Recursion.main[^;]*(;Recursion.descend[^;]*){100};Recursion.spin' printed
}

@test "the HotSpot walker loads and samples on Linux 6.1" {
	walks_java_on 6.1
}

@test "the HotSpot walker loads and samples on Linux 6.12" {
	walks_java_on 6.12
}
