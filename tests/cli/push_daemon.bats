# `flameagent daemon --push`: the store is the queue. Only our own workloads are sampled.
# shellcheck disable=SC2016,SC2154 # bats and the helpers set variables; quotes are meant
load common
load push_server

setup() {
	need_root
	need curl
	cd "$BATS_TEST_TMPDIR" || return
	cc -O0 -o alpha "$WORKLOADS/nibble.c"
	cp alpha beta
	background ./alpha
	targets=$pid
	background ./beta
	targets+=,$pid
	echo 0123456789abcdef0123456789abcdef >token
	chmod 600 token
	starts=0
}

# start_daemon [OPTION...]
start_daemon() {
	starts=$((starts + 1))
	touch log
	background flameagent daemon --dir store --interval 1s -F 499 --pid "$targets" \
		--listen 127.0.0.1:0 --token-file token "$@" 2>>log
	daemon=$pid
	eventually find_web_url
}

find_web_url() {
	web_url=$(grep -o 'serving http://[0-9.:]*' log | sed -n "${starts}s/serving //p")
	[[ -n $web_url ]]
}

# stop SIGNAL PID
stop() {
	kill "-$1" "$2"
	wait "$2" || [[ $1 == KILL ]]
}

# metric NAME
metric() {
	curl -sf -H "Authorization: Bearer $(<token)" "$web_url/metrics" |
		awk -v name="flameagent_push_$1" '$1 == name { print $2 }'
}

# metric_is NAME OPERATOR NUMBER
metric_is() {
	local value
	value=$(metric "$1")
	[[ -n $value ]] && test "$value" "$2" "$3"
}

# Ends the daemon with an empty queue, and compares every stack's count with the store's.
server_has_the_store() {
	eventually metric_is queued_intervals -eq 0
	stop TERM "$daemon"
	flameagent query -q --dir store --from -30m --group-by none --no-annotate -o stored.folded
	cut -d ';' -f 3- server/received.folded | flameagent convert -q - -o got.folded
	(($(total stored.folded nibble) > 0))
	diff stored.folded got.folded
	[[ ! -s server/violations ]]
}

@test "exactly the stored totals arrive, in order, through faults and restarts of either side" {
	start_server --faults ok,429,ok,500,reset,ok,lose-reply
	start_daemon --push "$url" --label env=test
	eventually metric_is 'requests_total{result="accepted"}' -ge 5
	metric_is 'requests_total{result="failed"}' -ge 2

	stop KILL "$server_pid"
	eventually metric_is queued_intervals -ge 2
	stop KILL "$daemon"
	start_daemon --push "$url" --label env=test
	eventually metric_is queued_intervals -ge 3
	start_server
	eventually metric_is 'intervals_total{result="sent"}' -ge 3
	server_has_the_store

	requests -e 'map(select(.labels)) | map(.start_ms) == (map(.start_ms) | sort) and
		all(.labels.env == "test" and .labels.host == $host)' --arg host "$(uname -n)"
	grep -q 'works again' log
}

@test "a server that hangs does not delay sampling, and a clean restart sends nothing twice" {
	start_server --faults ok,hang
	start_daemon --push "$url" --push-format parca
	eventually requests -e 'length == 2'
	eventually metric_is queued_intervals -ge 2
	stop TERM "$daemon"
	start_daemon --push "$url" --push-format parca
	eventually metric_is 'intervals_total{result="sent"}' -ge 2
	server_has_the_store
	requests -e 'all(.repeated | not)'
}

@test "intervals that are too old are counted, and not sent" {
	start_daemon
	eventually test -s store/latest.folded
	stop TERM "$daemon"
	stored=$(find store -name '[0-9]*.pb.gz' | wc -l)
	start_server
	start_daemon --push "$url" --push-max-age 1ms
	eventually metric_is 'intervals_total{result="too_old"}' -ge "$stored"
	metric_is 'samples_total{result="too_old"}' -gt 0
	requests -e 'length == 0'
	eventually grep -q 'not pushed: too old' log
}

@test "a refusal is logged once and counted, and renewed credentials are taken up" {
	echo token=stale >credentials
	start_server --header 'Authorization: Bearer fresh'
	start_daemon --push "$url" --push-credentials credentials
	eventually metric_is 'intervals_total{result="refused"}' -ge 2
	echo token=fresh >new && mv new credentials
	eventually metric_is 'intervals_total{result="sent"}' -ge 1
	[[ $(grep -c 'HTTP 401' log) == 1 && $(<log) != *stale* ]]
}

@test "credentials that were renewed during an outage lose no interval" {
	echo token=stale >credentials
	start_server
	stop KILL "$server_pid"
	start_daemon --push "$url" --push-credentials credentials
	eventually metric_is 'requests_total{result="failed"}' -ge 1
	echo token=fresh >new && mv new credentials
	start_server --header 'Authorization: Bearer fresh'
	eventually metric_is 'intervals_total{result="sent"}' -ge 1
	metric_is 'intervals_total{result="refused"}' -eq 0
}

@test "intervals that leave the store during an outage are counted" {
	start_server
	stop KILL "$server_pid"
	start_daemon --push "$url"
	eventually metric_is queued_intervals -ge 3
	mapfile -t stored < <(find store -name '[0-9]*.pb.gz' | sort)
	samples=$(flameagent convert -q "${stored[1]}" -o - | total -)

	# One more try, which sees them all.
	tries=$(metric 'requests_total{result="failed"}')
	eventually metric_is 'requests_total{result="failed"}' -gt "$tries"
	rm "${stored[1]}"
	start_server
	eventually metric_is 'intervals_total{result="removed"}' -eq 1
	metric_is 'samples_total{result="removed"}' -eq "$samples"
	eventually grep -q '1 interval was not pushed: removed' log
}

@test "the rest of an aged interval in which pushing stopped is counted, and only once" {
	start=$((($(date +%s) / 3600 - 2) * 3600))
	echo 'main 1000' >in.folded
	"$(dirname "$FLAMEAGENT")/store_fill" --interval 10m store "@$start" 1 in.folded
	first=$(find store -name '[0-9]*.pb.gz')
	mv "$first" "${first%.pb.gz}_$(date -u -d "@$((start + 540))" +%H%M%S).pb.gz"
	mkdir store/push
	echo "$((start + 240))000000000 1" >store/push/place
	start_server
	start_daemon --push "$url" --push-max-age 24h
	eventually metric_is 'intervals_total{result="sent"}' -ge 2
	metric_is 'intervals_total{result="removed"}' -eq 1
	metric_is 'samples_total{result="removed"}' -eq 600
}

@test "bad push settings stop the daemon at its start" {
	start_server
	refuses 1 'absent: No such file' flameagent daemon --dir store --pid "$targets" --push "$url" --push-credentials absent
	refuses 2 'need --push' flameagent daemon --dir store --pid "$targets" --label a=b
}
