# What the daemon's log says when the store is short of room. store_test.c has the rules.
# shellcheck disable=SC2154 # common.bash sets $pid
load common
load daemon

setup_file() {
	build nibble
}

@test "what is left out or removed for size is logged, and a store of version 1 is carried on" {
	need_root
	cp -r "$DATA/store/v1" store
	old=(store/*/*.pb.gz)
	head -c 100K /dev/zero >"${old[0]%.pb.gz}.folded"
	background nibble
	target=$pid
	start_daemon --pid "$target" --max-size 64K --retain 36500d
	eventually grep -q 'no .svg file' log
	more_intervals 2
	stop_daemon
	ls "${old[@]}"
	[[ $(grep -c 'no .svg file: it would be larger than 16.* KiB' log) == 1 ]]
	# The last interval is brief. If it caught no sample, its graph is small enough to stay.
	[[ ! -e store/latest.svg || ! -s store/latest.folded ]]
	grep -qE 'over --max-size 64.*: removed [0-9]+ derived file' log

	start_daemon --pid "$target" --max-size 1 --retain 36500d
	stop_daemon
	grep -qE 'warning: over --max-size .*: removed [0-9]+ intervals .* up to that of' log
	grep -q 'warning: store stays over --max-size' log
}
