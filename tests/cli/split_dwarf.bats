#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats and common.bash set them
# Inlined functions from .dwo files and .dwp packages.

load common
load names

WHOLE='middle;mix_[i]'

# ccache may hand back an object that names another folder's .dwo file.
export CCACHE_DISABLE=1

# Builds bin/chain from obj/chain.o and obj/chain.dwo, and records the call of hot.
build_split() {
	mkdir -p obj bin
	gcc -O2 -g -gsplit-dwarf "$@" -c "$SOURCES/chain.c" -o obj/chain.o
	gcc obj/chain.o -o bin/chain
	call_address bin/chain middle hot | record_addresses bin/chain
}

# warns_once TEXT [OPTION...]: and the inlined function is missing.
warns_once() {
	run -0 --separate-stderr frames "${@:2}"
	[[ $output == middle && $stderr == *"$1"* && ${#stderr_lines[@]} == 1 ]] ||
		fail "got $output; $stderr"
}

# agrees_when_split COMPILER VERSION PACKER...: C++ comes second, so that none of its bases is 0.
agrees_when_split() {
	need "$1" llvm-addr2line "${@:3}"
	"$1" -O2 "-gdwarf-$2" -gsplit-dwarf -ffunction-sections -Dmain=first -xc -c "$SOURCES/chain.c" -o first.o
	"$1" -O2 "-gdwarf-$2" -gsplit-dwarf -c "$SOURCES/chain.cc" -o second.o
	"$1" first.o second.o -o chain
	ADDR2LINE=llvm-addr2line agrees_with_addr2line chain 300
	mv ours.folded unpacked.folded
	mkdir away && mv first.dwo second.dwo away
	for packer in "${@:3}"; do
		"$packer" -o chain.dwp away/first.dwo away/second.dwo
		flameagent convert -q --group-by tid --lines --raw-names -o ours.folded addresses.data
		cmp ours.folded unpacked.folded
	done
}

@test "chains from gcc's split DWARF 4 equal llvm-addr2line's, packed or not" {
	agrees_when_split g++ 4 dwp llvm-dwp
}

@test "chains from clang's split DWARF 4 equal llvm-addr2line's, packed or not" {
	agrees_when_split clang++ 4 dwp llvm-dwp
}

# The dwp of binutils 2.40 crashes on DWARF 5.
@test "chains from gcc's split DWARF 5 equal llvm-addr2line's, packed or not" {
	agrees_when_split g++ 5 llvm-dwp
}

@test "chains from clang's split DWARF 5 equal llvm-addr2line's, packed or not" {
	agrees_when_split clang++ 5 llvm-dwp
}

@test "a .dwo file may be 64-bit, compressed, or start with units of types" {
	echo 'struct unused { int member; } unused;' >type.h
	for flags in -gdwarf64 '-gdwarf-4 -gdwarf64' '-fdebug-types-section -include type.h'; do
		# shellcheck disable=SC2086 # several flags
		build_split $flags
		names_are "$WHOLE"
	done
	for kind in zlib zlib-gnu zstd; do
		build_split
		objcopy --compress-debug-sections=$kind obj/chain.dwo
		names_are "$WHOLE"
	done
}

@test "a .dwo file is found where it was written, beside the binary, and in --debug-dir" {
	build_split
	names_are "$WHOLE"
	mv obj bin
	names_are "$WHOLE"
	mv bin/obj/chain.dwo bin
	names_are "$WHOLE"
	mv bin/chain.dwo bin/obj && mkdir symbols && mv bin/obj symbols
	warns_once 'obj/chain.dwo is not found'
	names_are "$WHOLE" --debug-dir symbols
	names_are "$WHOLE" --debug-dir symbols/obj
}

@test "a relative comp_dir counts from the binary" {
	build_split "-fdebug-prefix-map=$PWD=.."
	names_are "$WHOLE"
}

@test "a package in --debug-dir serves the debug file of a stripped binary" {
	need dwp
	build_split -gdwarf-4
	mkdir symbols && dwp -o symbols/chain.dwp obj/chain.dwo && rm -r obj
	objcopy --only-keep-debug bin/chain symbols/chain.debug && strip bin/chain
	names_are "$WHOLE" --debug-dir symbols
}

@test "under --symfs a .dwo file is sought inside it, and no link leads out" {
	build_split
	mkdir -p "root$PWD/obj" && mv bin "root$PWD"
	warns_once 'is not found' --symfs root
	ln -s "$PWD/obj/chain.dwo" "root$PWD/obj"
	warns_once 'is not found' --symfs root
	cp --remove-destination obj/chain.dwo "root$PWD/obj"
	names_are "$WHOLE" --symfs root
	mv "root$PWD/obj/chain.dwo" root
	names_are "$WHOLE" --symfs root
}

@test "a .dwo file or package of another build is refused with one warning" {
	need llvm-dwp
	for version in 4 5; do
		build_split -gdwarf-$version -Dmix=stale
		llvm-dwp -o bin/chain.dwp obj/chain.dwo
		mv obj/chain.dwo stale.dwo
		build_split -gdwarf-$version
		names_are "$WHOLE"
		rm obj/chain.dwo
		warns_once 'chain.dwp is damaged, or is not from the same build'
		rm bin/chain.dwp && mv stale.dwo obj/chain.dwo
		warns_once 'chain.dwo is damaged, or is not from the same build'
	done
}

@test "a damaged .dwo file, or a FIFO in its place, costs only the inlined functions" {
	build_split
	cp obj/chain.dwo intact.dwo
	child=$(readelf -wi intact.dwo 2>/dev/null | awk -F '[<>]' '$2 == 1 && !n++ { print $4 }')
	for place in '.debug_info.dwo 0' ".debug_info.dwo $((16#$child))" '.debug_abbrev.dwo 0'; do
		cp intact.dwo obj/chain.dwo
		# shellcheck disable=SC2086 # section and offset
		overwrite obj/chain.dwo $place 64
		warns_once 'is damaged'
	done
	rm obj/chain.dwo && mkfifo obj/chain.dwo
	warns_once 'is not found'
}

@test "a skeleton's own copy of the inlined calls serves without its .dwo file" {
	need clang
	clang -O2 -g -gsplit-dwarf -fsplit-dwarf-inlining -c "$SOURCES/chain.c"
	clang chain.o -o chain && rm chain.dwo
	call_address chain middle hot | record_addresses chain
	names_are "$WHOLE"
}
