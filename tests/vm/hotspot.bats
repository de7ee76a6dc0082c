# verifier.bats only loads the sampler's copy for HotSpot. Here it walks a JVM.
load ../cli/common
load verifier

walks_java_on() {
	need_root
	need qemu-system-x86_64 cpio apt-get java javac
	javac -d . "$WORKLOADS/hotspot/Recursion.java"
	in_guest "$1" <<-'END'
		java -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp . Recursion 100 >/tmp/out &
		jvm=$!
		flameagent daemon --engine bpf --wall --wakers --pid $jvm --interval 2s --dir /tmp/store &
		until grep -qs 'Recursion.spin' /tmp/store/latest.folded; do
			kill -0 $! $jvm
			sleep 0.5
		done
		verified $!
		cat /tmp/store/latest.folded
		kill $! $jvm
	END
	check_verified 4
	grep -Eq 'Recursion.main[^;]*(;Recursion.descend[^;]*){100};Recursion.spin' printed
}

@test "the HotSpot walker loads and samples on Linux 6.1" {
	walks_java_on 6.1
}

@test "the HotSpot walker loads and samples on Linux 6.12" {
	walks_java_on 6.12
}
