#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats and common.bash set them
# Where native names come from. Real compilers make the binaries; the addresses are chosen.

load common
load names

WHOLE='middle;mix_[i]'

@test "an inlined function is a frame of its own, unless --no-inline" {
	build_chain
	names_are "$WHOLE"
	names_are middle --no-inline
}

@test "--lines gives the caller the line of the call" {
	build_chain
	mix=$(grep -n 'the call of mix' "$SOURCES/chain.c" | cut -d: -f1)
	hot=$(grep -n 'the call of hot' "$SOURCES/chain.c" | cut -d: -f1)
	names_are "middle ($SOURCES/chain.c:$mix);mix ($SOURCES/chain.c:$hot)_[i]" --lines
	names_are "middle ($SOURCES/chain.c:$mix)" --lines --no-inline
}

@test "every linker's layout gives the same names, PIE or not" {
	need ld.lld
	for flags in -no-pie -static '-fuse-ld=lld -pie' '-fuse-ld=lld -no-pie' -fuse-ld=gold -flto; do
		# shellcheck disable=SC2086 # several flags
		build_chain $flags
		names_are "$WHOLE"
	done
}

@test "every DWARF version and kind of compression gives the same names" {
	for flags in -gdwarf-2 -gdwarf-3 -gdwarf-4 -gdwarf-5 -gdwarf64; do
		build_chain "$flags"
		names_are "$WHOLE"
	done
	for kind in zlib zlib-gnu zstd; do
		build_chain
		objcopy --compress-debug-sections=$kind chain
		names_are "$WHOLE"
	done
}

@test "PLT stubs are named for their target" {
	need ld.lld
	for flags in -Wl,-z,lazy -Wl,-z,now '-fcf-protection -Wl,-z,ibtplt' -fuse-ld=lld; do
		# shellcheck disable=SC2086 # several flags
		build_chain $flags
		objdump -d chain | awk '/<clock@plt>:/ { print $1 }' | record_addresses chain
		names_are clock@plt
	done
}

@test "in a stripped file, the nearest exported symbol is not passed off as the function" {
	build_chain -rdynamic -fno-toplevel-reorder
	outer=$(call_address chain outer middle)
	strip chain
	names_are '[chain]'
	record_addresses chain <<<"$outer"
	names_are outer
}

@test "of several names for one function, the public one is shown" {
	libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
	for name in malloc read getpid; do
		nm -D "$libc" | awk -v name=$name '$3 ~ "^" name "@@" { print $1 }' | record_addresses "$libc"
		names_are $name --no-inline
	done
}

@test "a debug file is found by debuglink, beside the binary or in .debug" {
	for flags in -Wl,--build-id -Wl,--build-id=none; do
		build_chain $flags
		split_debug_file chain.dbg
		objcopy --add-gnu-debuglink=chain.dbg chain
		names_are "$WHOLE"
		mkdir -p .debug && mv chain.dbg .debug
		names_are "$WHOLE"
	done
}

@test "a debug file is found by build id or by name in --debug-dir" {
	build_chain
	path=symbols/$(build_id_path chain)
	split_debug_file "$path"
	names_are '[chain]'
	names_are "$WHOLE" --debug-dir symbols
	mv "$path" symbols/chain.debug
	names_are "$WHOLE" --debug-dir symbols
}

@test "--symfs holds the debug files too, and no link leads out of it" {
	build_chain
	inside=root/usr/lib/debug/$(build_id_path chain)
	split_debug_file "$inside"
	mkdir -p "root$PWD" && mv chain "root$PWD"
	names_are "$WHOLE" --symfs root
	mv "$inside" outside.debug && ln -s "$PWD/outside.debug" "$inside"
	names_are '[chain]' --symfs root
}

@test "a debug file of another build is refused with a warning" {
	for flags in -Wl,--build-id -Wl,--build-id=none; do
		build_chain $flags
		split_debug_file chain.dbg
		objcopy --add-gnu-debuglink=chain.dbg chain
		gcc -O1 -g $flags "$SOURCES/chain.c" -o chain.dbg
		run -0 --separate-stderr frames
		[[ $output == '[chain]' && $stderr == *'chain.dbg is ignored'*'same build'* ]]
	done
}

@test "a FIFO in the place of a debug file blocks nothing" {
	build_chain
	split_debug_file chain.dbg
	objcopy --add-gnu-debuglink=chain.dbg chain
	rm chain.dbg && mkfifo chain.dbg
	names_are '[chain]'
}

@test "MiniDebugInfo names a stripped binary" {
	need xz
	build_chain
	split_debug_file mini
	strip --strip-debug mini && xz mini
	objcopy --add-section .gnu_debugdata=mini.xz chain
	names_are middle
}

@test "names that dwz moved to a shared file are found" {
	need dwz
	build_chain
	cp chain twin
	dwz -m shared.debug -M shared.debug chain twin
	names_are "$WHOLE"
	rm shared.debug
	names_are middle
}

@test "damaged DWARF costs the inlined functions, with a warning, and not the symbols" {
	for place in '.debug_info 0' '.debug_info 12' '.debug_abbrev 0'; do
		build_chain
		# shellcheck disable=SC2086 # section and offset
		overwrite chain $place 64
		run -0 --separate-stderr frames
		[[ $output == middle && $stderr == *'chain: its DWARF is damaged'* ]]
	done
}

@test "a binary that is cut short or is no ELF file costs only its names" {
	build_chain
	for size in 8192 100 3 0; do
		truncate -s $size chain
		run -0 --separate-stderr frames
		[[ $output == '[chain]' ]]
	done
}

# binutils 2.40 misreads DWARF 5's file numbers and indexed forms, so LLVM judges that version.
@test "inline chains equal addr2line's in C++ from gcc" {
	need g++
	g++ -O2 -gdwarf-4 -ffunction-sections -Wl,--gc-sections "$SOURCES/chain.cc" -o chain
	agrees_with_addr2line chain 300
}

@test "inline chains equal llvm-addr2line's in C++ from clang" {
	need clang++ llvm-addr2line
	clang++ -O2 -gdwarf-5 -ffunction-sections "$SOURCES/chain.cc" -o chain
	ADDR2LINE=llvm-addr2line agrees_with_addr2line chain 300
}

@test "inline chains equal llvm-addr2line's in libc, whose debug file is compressed" {
	need llvm-addr2line
	libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
	[[ -e /usr/lib/debug/$(build_id_path "$libc") ]] || skip "needs libc6-dbg"
	ADDR2LINE=llvm-addr2line agrees_with_addr2line "$libc" 100
}

@test "stripped Go keeps its names, inlined calls and lines" {
	need go
	export GOCACHE=$BATS_FILE_TMPDIR/go
	mix=$(grep -n 'the call of mix' "$SOURCES/chain.go" | cut -d: -f1)
	hot=$(grep -n 'the call of hot' "$SOURCES/chain.go" | cut -d: -f1)
	for mode in internal external; do
		go build -ldflags="-linkmode=$mode" -o chain "$SOURCES/chain.go"
		call_address chain 'main.(*till).ring' main.hot | record_addresses chain
		strip chain
		names_are "main.(*till).ring ($SOURCES/chain.go:$mix);main.mix ($SOURCES/chain.go:$hot)_[i]" --lines
	done
}

# debuginfod listens on every interface, so it gets a network of its own, with loopback alone.
@test "debuginfod supplies a debug file, which is then cached" {
	need debuginfod curl ip
	need_root
	build_chain
	split_debug_file served/chain.debug
	id=$(readelf -n chain | awk '/Build ID/ { print $3 }')
	export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
	background env -u DEBUGINFOD_URLS unshare --net \
		sh -c 'ip link set lo up && exec debuginfod -d :memory: -F served' >server.log 2>&1
	eventually grep -q 'started http server' server.log
	eventually nsenter -t "$pid" --net curl -sfo /dev/null "$DEBUGINFOD_URLS/buildid/$id/debuginfo"
	run -0 nsenter -t "$pid" --net flameagent convert -q --group-by none -o - addresses.data
	[[ $output == "$WHOLE 1" ]]
	stop_background
	run -0 unshare --net flameagent convert -q --group-by none -o - addresses.data
	[[ $output == "$WHOLE 1" ]]
	DEBUGINFOD_URLS='' names_are '[chain]'
}

@test "a debuginfod that never answers costs a warning and a bounded wait" {
	build_chain
	strip chain
	background python3 -uc 'import socket, time
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1])
time.sleep(300)' >port
	eventually test -s port
	DEBUGINFOD_URLS=http://127.0.0.1:$(<port) DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1 \
		run -0 --separate-stderr frames
	[[ $output == '[chain]' && $stderr == *'debuginfod has not delivered'* ]]
}
