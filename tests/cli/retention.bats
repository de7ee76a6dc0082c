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
	eventually grep -q 'warning: store stays over --max-size' log
	more_intervals 2
	stop_daemon
	[[ $(grep -cE 'warning: over --max-size .*: removed [0-9]+ intervals? .* up to that of' log) == 1 ]]
}

@test "a store of version 1 is aged in place, which the log and the metrics say" {
	need_root
	cp -r "$DATA/store/v1" store
	background nibble
	: >log
	background flameagent daemon --dir store --interval 1s --pid "$pid" --max-size 12K \
		--retain 36500d --listen 127.0.0.1:0 2>>log
	# shellcheck disable=SC2034 # for stop_daemon
	daemon=$pid
	eventually test -e store/2026-12-25/112000_112002.pb.gz
	has_counted() {
		curl -sS --noproxy '*' "$(grep -o 'http://[0-9.:]*' log)/metrics?token=$(<store/web/token)" >metrics
		grep -qE '^flameagent_store_intervals_aged_total ([5-9]|[0-9]{2,})$' metrics
	}
	eventually has_counted
	grep -qx 'flameagent_store_max_bytes 12288' metrics
	stop_daemon
	[[ $(grep -c 'over --max-size 12.0 KiB: the oldest intervals of store are aged' log) == 1 ]]
	grep -qE "an hour, the store's 12.0 KiB will last about" log
	[[ $(<store/FORMAT) == 'flameagent store 2' ]]
	range=(--dir store --from 2026-12-25T11:19Z --to 11:21Z)
	flameagent query "${range[@]}" -o - | diff - "$DATA/store/v1.cpu.folded"
	flameagent query "${range[@]}" --off-cpu -o - | diff - "$DATA/store/v1.off-cpu.folded"
}
