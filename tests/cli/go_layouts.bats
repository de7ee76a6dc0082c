#!/usr/bin/env bats
# Go's table of functions is found in a stripped file, however that was linked.

load common
load names

setup_file() {
	command -v go >/dev/null || return 0
	cd "$BATS_FILE_TMPDIR" || return
	export CC=gcc
	go build -buildmode=c-archive -ldflags=-w -o exported.a "$WORKLOADS/exported.go"
	cat >host.c <<-'C'
		#include "spin.h"
		long Work(long);
		int main(void) { while (thread_seconds() < 0.2) Work(0); return 0; }
	C
	gcc -O2 -fPIC -I "$WORKLOADS" -c host.c
}

setup() {
	need go
	cd "$BATS_TEST_TMPDIR" || return
}

# link OUTPUT FLAG...: a C program with the Go code in it.
link() {
	gcc -pthread -o "$@" "$BATS_FILE_TMPDIR"/{host.o,exported.a}
}

drop_section_headers() {
	dd if=/dev/zero of="$1" bs=1 seek=40 count=8 conv=notrunc status=none
	dd if=/dev/zero of="$1" bs=1 seek=60 count=4 conv=notrunc status=none
}

# keeps_names FILE: once stripped, and then without section headers.
keeps_names() {
	local start work package
	read -r start _ work < <(nm "$1" | grep -E ' (main|plugin/.*)\.Work$')
	package=${work%.Work}
	objdump -d --start-address="0x$start" --stop-address=$((0x$start + 128)) "$1" |
		awk '/\tcall.*churn/ { sub(":", "", $1); print $1; exit }' | record_addresses "$1"
	strip "$1"
	names_are "$package.Work;$package.step_[i]"
	drop_section_headers "$1"
	names_are "$package.Work;$package.step_[i]"
}

@test "programs and libraries of each linker keep their Go names" {
	for linker in bfd gold lld mold; do
		for kind in -no-pie -pie -shared; do
			echo "$linker $kind"
			link program -fuse-ld="$linker" "$kind"
			keeps_names program
		done
	done
}

@test "a Go plugin keeps its names" {
	go build -buildmode=plugin -ldflags='-w -extldflags=-fuse-ld=lld' -o plugin "$WORKLOADS/exported.go"
	keeps_names plugin
}

@test "the table of an embedded Go program is not taken for its host's" {
	go build -ldflags='-s -w' -o guest "$SOURCES/chain.go"
	printf '.data\n.balign 4096\n.incbin "guest"\n.section .note.GNU-stack,""\n' >guest.s
	link program -fuse-ld=lld -pie guest.s
	keeps_names program
}

@test "Go whose pointers are only in relocations is walked by its table" {
	need_root
	link program -fuse-ld=lld -pie -s
	drop_section_headers program
	flameagent run -q -F 1999 --no-inline -o out.folded ./program
	hottest_is ';runtime.cgocallbackg;.*;main.Work;main.churn'
}
