# What the build asks for, with stand-ins for the distributions' package tools.
load common

# stand_in NAME SCRIPT
stand_in() {
	mkdir -p bin
	printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
	chmod +x "bin/$1"
}

@test "with dnf, the missing packages get their names there" {
	stand_in dnf 'exit 1'
	stand_in rpm 'case "$*" in *libbpf-devel | *xz-devel) exit 1 ;; esac'
	echo 'ID="rocky"' >os-release
	PATH=$PWD/bin:$PATH OS_RELEASE=os-release \
		refuses 1 'sudo dnf install libbpf-devel xz-devel$' "$ROOT/scripts/packages" check build
}

@test "on Ubuntu, a bpftool that is only the wrapper counts as missing" {
	if compgen -G '/usr/lib/linux-tools/*/bpftool'; then skip "needs a host without Ubuntu's kernel tools"; fi
	stand_in bpftool 'echo "WARNING: bpftool not found for kernel" >&2; exit 2'
	printf 'ID=ubuntu\nID_LIKE=debian\n' >os-release
	PATH=$PWD/bin:$PATH OS_RELEASE=os-release \
		refuses 1 'apt-get install linux-tools-generic$' "$ROOT/scripts/packages" check build
}

@test "make deb names what dpkg-buildpackage takes for granted" {
	stand_in dpkg-query "sed -En '/ build-essential/d; s/^[a-z]+ ([^ ]+).*/installed \\1/p' '$ROOT/scripts/packages.txt'"
	stand_in dpkg-buildpackage 'exit 1'
	echo ID=debian >os-release
	PATH=$PWD/bin:$PATH OS_RELEASE=$PWD/os-release run -2 make -C "$ROOT" deb BUILD="$PWD/build"
	grep -q 'sudo apt-get install build-essential$' <<<"$output"
}
