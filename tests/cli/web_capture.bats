#!/usr/bin/env bats
# The web server's captures, and what it serves for the daemon.
# shellcheck disable=SC2154 # set by the helpers

load common
load web

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	need_root
	make_open_dir
	build_openly shifts
}

start_shifts() {
	background "$open_dir/shifts"
	shifts=$pid
}

# order JSON: starts a capture, and sets $capture.
order() {
	answers 202 '"id"' /api/captures -d "$1" && capture=$(jq -r .id reply)
}

has_ended() {
	ask "/api/captures/$capture" >status && jq -e '.state != "running" and .state != "finishing"' status >/dev/null
}

# capture JSON: leaves the profile in captured.folded.
capture() {
	order "$1"
	eventually has_ended
	jq -e .profile status || fail "$(cat status)"
	ask "/api/profiles/$(jq -r .profile status).folded" >captured.folded
}

is_gone() {
	[[ ! -e /proc/$1 || $(ps -o state= -p "$1") == Z ]]
}

has_intervals() {
	ask /api/timeline | jq -e "(.columns | length) >= $1" >/dev/null
}

@test "a running process is listed, and captured on and off the CPU" {
	start_shifts
	serve
	ask /api/processes | jq -e --argjson pid "$shifts" 'map(.cpu) == (map(.cpu) | sort | reverse) and
		(.[] | select(.pid == $pid) | .name == "shifts" and .user == "root")'
	capture "{\"pid\": $shifts, \"seconds\": 1, \"frequency\": 997}"
	within "$(share captured.folded '^shifts;.*main;day_shift')" 60 100
	capture "{\"pid\": $shifts, \"seconds\": 0.5, \"off_cpu\": true}"
	within "$(share captured.folded 'main;nap;')" 60 100
	ask /api/profiles | jq -e 'map([.source, .unit]) == [["capture", "microseconds"], ["capture", "samples"]]'
}

@test "a script runs through node, with JavaScript names" {
	need node
	echo 'function churn() { for (let i = 0; i < 3e8; i++); } churn()' >"$open_dir/app.js"
	serve --run-root "$open_dir"
	capture '{"argv": ["app.js"], "seconds": 25}'
	grep -q 'churn .*app.js' captured.folded
}

@test "a program runs without a shell and not as root, and gets TERM and then KILL" {
	cat >"$open_dir/stubborn" <<-'SCRIPT'
		#!/bin/sh
		trap 'echo >termed' TERM
		echo "$$ $(id -u) $1" >facts
		while :; do ./shifts & wait; done
	SCRIPT
	chmod +x "$open_dir/stubborn"
	serve --run-root "$open_dir"
	# shellcheck disable=SC2016
	capture '{"argv": ["stubborn", "$HOME; *"], "seconds": 1}'
	read -r program user argument <"$open_dir/facts"
	# shellcheck disable=SC2016
	[[ $user == 65534 && $argument == '$HOME; *' && -e $open_dir/termed ]]
	grep -q '^shifts;.*day_shift' captured.folded
	is_gone "$program"
	run -1 pgrep -g "$program" -r R,S
}

@test "under sudo a program runs as the invoker; cancelling ends it and stores nothing" {
	SUDO_UID=4242 SUDO_GID=4242 serve --run-root "$open_dir"
	order '{"argv": ["shifts"], "seconds": 600}'
	program=$(pgrep -P "$server")
	[[ $(ps -o uid= -p "$program") -eq 4242 ]]
	answers 200 state "/api/captures/$capture" -X DELETE
	eventually has_ended
	jq -e '.state == "cancelled"' status
	is_gone "$program"
	history_is_empty
}

@test "only two captures run at once, and they end with the server" {
	serve --run-root "$open_dir"
	order '{"argv": ["shifts"], "seconds": 600}'
	order '{"argv": ["shifts"], "seconds": 600}'
	answers 429 'under way' /api/captures -d '{"argv": ["shifts"]}'
	mapfile -t programs < <(pgrep -P "$server")
	stop_server
	((${#programs[@]} == 2)) && is_gone "${programs[0]}" && is_gone "${programs[1]}"
}

@test "a hang-up ends the server in order, and with it a program's children" {
	printf '#!/bin/sh\n./shifts &\necho $! >child\nwait\n' >"$open_dir/parent"
	chmod +x "$open_dir/parent"
	start_server env --default-signal=HUP flameagent serve --dir store --run-root "$open_dir"
	order '{"argv": ["parent"], "seconds": 600}'
	eventually test -s "$open_dir/child"
	child=$(<"$open_dir/child")
	stop_server HUP || { kill "$child" && fail "the server died, and left $child running"; }
	eventually is_gone "$child"
}

@test "programs are off by default, and never outside the run root" {
	mkdir "$open_dir"/root{,-beside}
	cp "$open_dir/shifts" "$open_dir/root-beside"
	ln -s ../shifts "$open_dir/root/link"
	echo text >"$open_dir/root/plain"
	serve
	answers 403 'run-root' /api/captures -d "{\"argv\": [\"$open_dir/shifts\"]}"
	stop_server

	serve --run-root "$open_dir/root"
	for program in ../shifts link "$open_dir/shifts" ../root-beside/shifts true . ''; do
		answers 403 'is not a file under' /api/captures -d "{\"argv\": [\"$program\"]}"
	done
	answers 400 'plain: .*Permission denied' /api/captures -d '{"argv": ["plain"]}'
}

@test "a bad order, and a process that does nothing, say so" {
	serve
	answers 400 'either' /api/captures -d '{}'
	answers 400 'JSON object' /api/captures -d 'pid=1'
	answers 400 'no process' /api/captures -d '{"pid": 2147483647}'
	answers 400 'seconds: ' /api/captures -d "{\"pid\": $server, \"seconds\": 0}"
	answers 400 'seconds: at most' /api/captures -d "{\"pid\": $server, \"seconds\": 3601}"
	answers 404 'no capture' /api/captures/absent

	start_shifts
	kill -STOP "$shifts"
	order "{\"pid\": $shifts, \"seconds\": 0.1}"
	eventually has_ended
	jq -e '.state == "failed" and (.error | test("used no CPU"))' status
	history_is_empty
}

@test "the timeline and a query agree with the store" {
	start_shifts
	start_server flameagent daemon --dir store --interval 1s --pid "$shifts" --off-cpu -F 1000
	eventually has_intervals 3
	read -r from to < <(ask /api/timeline | jq -r '[.columns[1].from + 0.1, .columns[2].to - 0.1] | @tsv')
	range="from=@$from&to=@$to"

	flameagent query -q --dir store --from "@$from" --to "@$to" -o cpu.folded
	diff <(ask "/api/query.folded?$range&where=process=shifts") cpu.folded
	diff <(ask "/api/query.folded?$range&off-cpu&group-by=pid") \
		<(flameagent query -q --dir store --from "@$from" --to "@$to" --off-cpu --group-by pid -o -)
	ask "/api/timeline?$range" | jq -e --argjson samples "$(total cpu.folded)" \
		'.series == ["shifts"] and ([.columns[].spent[0]] | add * 1000 | round) == $samples'
	diff <(ask "/api/query.folded?from=@$to&to=@${to}1&versus=1s") \
		<(flameagent query -q --dir store --from "@$to" --to "@${to}1" --versus 1s -o -)
}

@test "retention leaves the history alone" {
	start_shifts
	start_server flameagent daemon --dir store --interval 1s --pid "$shifts" --retain 1s --max-size 1K
	seq -f 'main;f%g 1' 2000 >many.folded
	id=$(upload many.folded)
	touch -d '1 year ago' store/web/history/*
	intervals=$(grep -c 'samples\? in' server.log || true)
	eventually awk -v least=$((intervals + 2)) '/samples? in/ { n++ } END { exit n < least }' server.log
	answers 200 'main;f1 1' "/api/profiles/$id.folded"
}

@test "go tool pprof reads /debug/pprof/profile" {
	need go
	start_shifts
	start_server flameagent daemon --dir store --pid "$shifts" -F 997
	PPROF_TMPDIR=$PWD go tool pprof -symbolize=none -top "$url/debug/pprof/profile?seconds=1&token=$token" >top
	grep -A1 'flat%' top | grep day_shift
	answers 400 'seconds: at most' '/debug/pprof/profile?seconds=9999'
}

@test "promtool accepts the daemon's metrics" {
	need "$TOOLS/promtool/bin/promtool"
	start_shifts
	start_server flameagent daemon --dir store --pid "$shifts"
	answers 404 . /absent
	ask /metrics >scraped
	"$TOOLS/promtool/bin/promtool" check metrics <scraped
	grep -x 'flameagent_http_requests_total{code="404"} 1' scraped
	grep '^flameagent_samples' scraped
}
