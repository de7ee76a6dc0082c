# Names for processes in other namespaces, whose files exist only there.
# shellcheck disable=SC2154,SC2016 # background sets $pid; scripts expand their own variables

load common
load spaces

setup_file() {
	build_spaces "$BUILT/alpha" alpha_work -no-pie
	build_spaces "$BUILT/omega" omega_work -no-pie
	build_spaces "$BUILT/libomega.so" omega_plug -shared -fPIC
	build_spaces "$BUILT/static" static_work -static -Wl,--build-id=none 2>/dev/null

	# usage: contain COMMAND...   with a root on overlayfs, a /tmp of its own, and as pid 1
	cat >"$BUILT/contain" <<-'END'
		#!/bin/sh -e
		[ $$ = 1 ] || exec unshare --mount --pid --fork --kill-child "$0" "$@"
		mkdir -p layers
		mount -t tmpfs none layers
		cd layers
		mkdir -p lower/app lower/tmp lower/old lower/usr lower/shared upper work root
		cp "${0%/*}"/alpha "${0%/*}"/omega "${0%/*}"/static "${0%/*}"/libomega.so lower/app
		for link in bin lib lib64; do ln -s "usr/$link" "lower/$link"; done
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root
		mount --bind /usr root/usr
		mount --bind .. root/shared
		mount -t tmpfs none root/tmp
		cd root
		pivot_root . old
		exec "$@"
	END
	chmod +x "$BUILT/contain"
}

setup() {
	need_root
	need unshare pivot_root setpriv
	cd "$BATS_TEST_TMPDIR" || return
}

profile() {
	flameagent run -q -o out.folded "$@"
}

# start_container COMMAND...: it creates /shared/ready. Sets $inner to its pid as we see it.
start_container() {
	rm -f ready
	background "$BUILT/contain" "$@"
	eventually test -e ready
	inner=$(pgrep -P "$pid")
}

attach() {
	flameagent attach -q -F 997 -o out.folded "$1" 1
}

# With the capabilities of the service, which /proc/PID/map_files does not accept.
attach_without_map_files() {
	setpriv --bounding-set -sys_admin,-checkpoint_restore \
		flameagent attach -q -F 997 -o out.folded "$1" 1
}

@test "a program and a library on overlayfs are named after their container is gone" {
	profile "$BUILT/contain" /app/alpha plugins 500 /app/libomega.so >/dev/null
	mostly out.folded '^alpha;_start;.*main;.*plugin_main;omega_plug' 70
}

@test "attach names a container's program, with or without a build id or map_files" {
	local program
	for program in alpha static; do
		start_container "/app/$program" ready 60000 /shared/ready
		attach "$inner"
		mostly out.folded "^$program;_start;.*main;${program}_work"
		attach_without_map_files "$inner"
		mostly out.folded "^$program;_start;.*main;${program}_work"
	done
}

@test "a file of ours at the same path as the container's is not taken for it" {
	mkdir app
	cp "$BUILT/omega" app/program
	profile unshare --mount sh -c \
		'mount -t tmpfs none app; cp "$0" app/program; app/program work 400' "$BUILT/alpha"
	mostly out.folded 'main;alpha_work' 70
	absent out.folded omega_work
}

@test "a container's brief processes are named" {
	profile "$BUILT/contain" /app/alpha brief 5 150 /app/omega
	mostly out.folded '^omega;_start;.*main;omega_work' 55
	absent out.folded '\[omega\]'
}

@test "a binary that was deleted or replaced while it runs keeps its names" {
	start_container /app/alpha ready 60000 /shared/ready
	rm "/proc/$inner/root/app/alpha"
	attach "$inner"
	mostly out.folded 'main;alpha_work'

	cp "$BUILT/omega" "/proc/$inner/root/app/alpha"
	attach "$inner"
	mostly out.folded 'main;alpha_work'
	attach_without_map_files "$inner"
	mostly out.folded 'main;alpha_work'
}

@test "a perf map is read inside the container, by the inner pid" {
	start_container /app/alpha map 60000 inside /shared/ready
	[[ -e /proc/$inner/root/tmp/perf-1.map ]]
	attach "$inner"
	mostly out.folded 'call_generated;inside_\[j\]'
}

@test "a perf map and a jitdump outlive their container" {
	profile "$BUILT/contain" /app/alpha map 400 from_map
	mostly out.folded 'call_generated;from_map_\[j\]' 70
	profile "$BUILT/contain" sh -c 'cd /tmp; exec /app/alpha dump 400 from_dump'
	mostly out.folded 'call_generated;from_dump_\[j\]' 70
}

@test "a map that an earlier holder of the pid left is not used" {
	profile "$BUILT/contain" setarch -R sh -c \
		'/app/alpha map-fork 1 stale; sleep 0.1; mv /tmp/perf-*.map /tmp/perf-1.map
		exec /app/alpha dump 400 ""'
	mostly out.folded 'call_generated;\[jit\]' 70
}

@test "a process under chroot is named" {
	mkdir jail
	cp "$BUILT/static" jail
	background chroot jail /static ready 60000 /ready
	eventually test -e jail/ready
	attach_without_map_files "$pid"
	mostly out.folded 'main;static_work'
	profile chroot jail /static work 300
	mostly out.folded 'main;static_work'
}

@test "the agent works inside a pid namespace, and sees into one below it" {
	unshare --pid --fork --mount-proc flameagent run -q -o out.folded "$BUILT/alpha" fork 200
	halves out.folded 'main;.*in_parent' 'main;.*in_child'
	unshare --pid --fork --mount-proc flameagent run -q -o out.folded \
		"$BUILT/contain" /app/alpha map 400 nested
	mostly out.folded 'call_generated;nested_\[j\]' 70
}

@test "the daemon lets go of a container that has ended" {
	background bash -c 'until [[ -e go ]]; do sleep 0.05; done; "$@"; touch ended; exec sleep 300' \
		- "$BUILT/contain" /app/alpha map 1500 from_map
	background flameagent daemon --dir store --interval 1s --pid "$pid"
	holds_container() { find "/proc/$pid/fd" -lname 'mnt:*' -o -lname '/app/*' | grep -q .; }
	has_let_go() { ! holds_container; }
	eventually test -e store/latest.folded
	touch go
	eventually holds_container
	eventually test -e ended
	eventually has_let_go
}
