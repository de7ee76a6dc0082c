# For tests of the daemon, here and in guests. Its store is ./store and its log ./log.
# shellcheck disable=SC2119,SC2120,SC2154 # the tests pass options, and common.bash sets $pid

# start_daemon [OPTION...]: sets $daemon, and waits until it samples.
start_daemon() {
	: >log
	background flameagent daemon --dir store --interval 1s "$@" 2>>log
	daemon=$pid
	eventually grep -q 'sampling with' log
}

stop_daemon() {
	kill -TERM "$daemon"
	wait "$daemon" || fail "$(cat log)"
}

interval_lines() {
	grep -c '; cost ' log
}

has_logged() {
	(($(interval_lines) >= $1))
}

# more_intervals N: waits until N more have been closed.
more_intervals() {
	eventually has_logged $(($(interval_lines) + $1))
}

# stored [OPTION...]: all that the store holds, into stored.folded.
stored() {
	flameagent query -q --dir store --from @1 --to 2100-01-01 -o stored.folded "$@"
}

# The closing line's samples are all either in the store or counted as lost.
accounts_balance() {
	[[ $(tr -d , <log) =~ ([0-9]+)\ samples\ taken\ ([0-9]+)\ stored.*\ ([0-9]+)\ lost ]]
	local taken=${BASH_REMATCH[1]} kept=${BASH_REMATCH[2]} lost=${BASH_REMATCH[3]}
	stored
	((taken == kept + lost && kept == $(total stored.folded))) || fail "$(tail -n 1 log)"
}
