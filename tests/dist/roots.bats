# The tarball and the source in fresh roots of Debian's releases, on this machine's kernel.
# shellcheck disable=SC2016
load ../cli/common

# fresh_root SUITE LIBELF: copies a minimal Debian to ./root.
fresh_root() {
	local cached=$TOOLS/roots/$1
	if [[ ! -e $cached ]]; then
		mkdir -p "$TOOLS/roots"
		rm -rf --one-file-system "$cached.part"
		debootstrap --variant=minbase --include="$2,zlib1g,libzstd1,liblzma5" "$1" "$cached.part"
		mv "$cached.part" "$cached"
	fi
	cp -a "$cached" root
}

# The mounts end with the command.
in_root() {
	unshare --mount sh -ec 'mount --bind root root
		for each in proc sys dev; do mount --rbind /$each root/$each; done
		exec chroot root env -i PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin "$@"' sh "$@"
}

profiles_in() {
	need_root
	fresh_root "$@"
	tar -xf "${PACKAGES:?}-linux-x86_64.tar.gz" -C root/usr/local --strip-components=1 --no-overwrite-dir
	cc -O2 -static -o root/deep "$WORKLOADS/deep.c"
	in_root flameagent run --engine bpf -o /bpf.folded /deep 1000 1
	within "$(share root/bpf.folded ';main;descend;.*;spin')" 90 100
	in_root flameagent run --engine perf -o /perf.pb.gz /deep 20 1
	in_root flameagent convert -o /perf.svg /perf.pb.gz
	grep -q descend root/perf.svg
}

@test "the tarball profiles in Debian 11" {
	profiles_in bullseye libelf1
}

@test "the tarball profiles in Debian 12" {
	profiles_in bookworm libelf1
}

@test "the tarball profiles in Debian 13" {
	profiles_in trixie libelf1t64
}

@test "the arm64 tarball profiles in Debian 11, 12 and 13" {
	local suite
	need_root
	for suite in bullseye:libelf1 bookworm:libelf1 trixie:libelf1t64; do
		mkdir -p "${suite%:*}"/{usr/{lib,local},proc,sys,dev}
		ln -s usr/lib "${suite%:*}"
		"$ROOT/scripts/debian-unpack" --depends "${suite%:*}:arm64" "${suite%:*}" "${suite#*:}" zlib1g libzstd1 liblzma5
		tar -xf "${PACKAGES:?}-linux-aarch64.tar.gz" -C "${suite%:*}/usr/local" --strip-components=1
	done
	aarch64-linux-gnu-gcc -O2 -static -o deep "$WORKLOADS/deep.c"
	cat >job <<-'END'
		set -e
		for suite in bullseye bookworm trixie; do
			cp deep $suite
			for each in proc sys dev; do ./mount --rbind /$each $suite/$each; done
			chroot $suite /usr/local/bin/flameagent run --engine bpf -o /bpf.folded /deep 1000 1
		done
	END
	cp "$("$ROOT/tests/vm/prepare" 6.1-arm64)/busybox" mount
	"$ROOT/tests/vm/run" --arm64 build 6.1 bash job
	for suite in bullseye bookworm trixie; do
		grep ';spin' $suite/bpf.folded >spin.folded
		within "$(share spin.folded '^deep;_start;.*;main;descend;.*;spin')" 90 100
	done
}

@test "the RPM installs, and its binary profiles" {
	need_root
	fresh_root bookworm libelf1
	rpm --root "$PWD/root" --install --nodeps --noscripts "${PACKAGES:?}-1.x86_64.rpm"
	cc -O2 -static -o root/deep "$WORKLOADS/deep.c"
	in_root flameagent run -o /out.folded /deep 1000 1
	within "$(share root/out.folded ';main;descend;.*;spin')" 90 100
	grep -q '^ExecStart=/usr/bin/flameagent ' root/usr/lib/systemd/system/flameagent.service
}

@test "make demo builds without a warning in Debian 13" {
	need_root
	fresh_root trixie libelf1t64
	cp /etc/hosts /etc/resolv.conf root/etc
	mkdir root/src
	tar -c -C "$ROOT" --exclude=./build --exclude=./.git --exclude=./node_modules . | tar -x -C root/src
	in_root apt-get -qq install -y make
	in_root make -C /src demo WERROR=1
	grep -q descend root/src/build/demo.svg
}
