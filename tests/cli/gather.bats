# `flameagent gather`, through a real ssh and sshd on loopback. Only our own workload is sampled.
# shellcheck disable=SC1003,SC2016,SC2154 # bats and the helpers set variables; quotes are meant
load common

setup_file() {
	[[ -x /usr/sbin/sshd ]] || return 0
	export HOSTS=$BATS_FILE_TMPDIR/hosts
	python3 -B "$ROOT/tests/servers/ssh_hosts.py" "$HOSTS" 3>&- &
	export HOSTS_PID=$!
	eventually test -e "$HOSTS/config"
	ln -s "$FLAMEAGENT" "$HOSTS/bin/flameagent"

	echo 'main;work 10' | flameagent convert -q - -o "$HOSTS/canned.pb.gz"
	install "$ROOT/tests/servers/faulty_agent" "$HOSTS/bin"
}

teardown_file() {
	[[ -z $HOSTS_PID ]] || kill "$HOSTS_PID"
}

setup() {
	need /usr/sbin/sshd ssh unzip jq
	cd "$BATS_TEST_TMPDIR" || return
	name=spin$BASHPID # what --name samples
	GATHER=(flameagent gather --ssh-config "$HOSTS/config" --connect-timeout 60 --out out)
}

teardown() {
	stop_background
	[[ -z $cgroup ]] || eventually rmdir "$cgroup"
}

# start_workload [SOURCE ARGUMENT...]
start_workload() {
	need_root
	cc -D_GNU_SOURCE -O0 -o "$name" "$WORKLOADS/${1:-nibble}.c"
	background "./$name" "${@:2}"
	workload=$pid
}

# row HOST REGEX: the table in $output has such a row.
row() {
	grep -Eq "^$1 +$2" <<<"$output" || fail "no row /$1 $2/ in: $output"
}

# The processes on the "hosts" whose arguments hold our workload's name or pid.
captures() {
	pgrep -f -- "^[^ ]*(flameagent attach .*--name=$name|perf record .*-p $workload) "
}

no_captures() {
	! captures >/dev/null
}

nothing_is_left() {
	eventually no_captures
	[[ -z $(find "$HOSTS/tmp" "$HOSTS/home" -type f) ]] || fail "left: $(find "$HOSTS/tmp" "$HOSTS/home" -type f)"
}

@test "three hosts complete beside a dead one, and the merged profile is their sum" {
	start_workload
	run -1 --separate-stderr "${GATHER[@]}" -d 2 -F 499 --name "$name" one two jumped dead
	row Node 'Status +Size +Time +PackPath$'
	row dead 'Failed: .*Connection refused +- '
	[[ $stderr == *"1 of 4 hosts did not complete"* ]]
	diff out/*/summary.txt - <<<"$output"
	[[ $(cd out/* && echo *) == "jumped.zip merged.folded merged.pb.gz merged.svg one.zip summary.txt two.zip" ]]

	flameagent convert -q out/*/merged.pb.gz --group-by host -o hosts.folded
	for host in one two jumped; do
		row $host "Completed +[0-9.]+ KiB +[0-9.]+ s +out/gather-[-0-9]+/$host.zip$"
		unzip -q out/*/$host.zip
		(($(total $host/profile.folded "^$name;.*main;nibble") > 0))
		[[ $(total hosts.folded "^$host;") == $(total $host/profile.folded) ]]
		flameagent convert -q out/*/merged.pb.gz --where host=$host -o - | diff - $host/profile.folded
		flameagent convert -q out/*/$host.zip -o - | diff - $host/profile.folded
	done
	flameagent convert -q out/*/*.zip -o - | diff - out/*/merged.folded
	flameagent convert -q out/* -o - | diff - out/*/merged.folded

	grep -q nibble one/profile.svg
	grep -q nibble one/top.txt
	grep -q nibble one/profile.callgraph.svg
	grep -q "^Kernel: Linux $(uname -r)" one/host.txt
	grep -Eq "^ *100.0% +[0-9.]+% +$workload +$workload +$name +$name$" one/host.txt
	nothing_is_left
}

@test "a host without flameagent is sampled with perf" {
	need perf
	start_workload
	run -0 "${GATHER[@]}" -d 1 -F 499 --name "$name" --remote-binary /absent one
	row one 'Completed \(perf fallback\) '
	(($(total out/*/merged.folded "^$name;.*main;nibble") > 0))
	nothing_is_left

	run -1 "${GATHER[@]}" --name "no$name" --remote-binary /absent one
	row one "Failed: no process is named 'no$name'"
	run -1 "${GATHER[@]}" --name "$name" -e no-such-event --remote-binary /absent one
	row one 'Failed: perf: .*no-such-event'
}

@test "samples that a host's perf lost are counted" {
	need perf
	start_workload deep 200 600
	# On one CPU, the next sample brings the news of the loss.
	taskset -pc 0 "$workload"
	background "${GATHER[@]}" --json -d 10m -F 4999 --name "$name" --remote-binary /absent one >result.json
	eventually capture_has_begun
	perf=$(captures | head -n 1)
	recorded() { stat -Lc %s "/proc/$perf/fd/1"; }
	has_recorded() { (($(recorded) > $1)); }
	eventually has_recorded 1000000
	kill -STOP "$perf"
	await_cpu "$workload" 500
	kill -CONT "$perf"
	eventually has_recorded $(($(recorded) + 1000000)) # twice what its ring holds
	kill -INT "$pid"
	wait "$pid" || (($? == 1))
	jq -e '.hosts[0] | .total > 0 and .lost > 0' result.json
}

@test "a cgroup is sampled with flameagent and with perf" {
	need perf
	start_workload
	new_cgroup "$name"
	echo "$workload" >"$cgroup/cgroup.procs"
	for binary in /absent flameagent; do
		rm -rf out
		"${GATHER[@]}" -d 1 -c 2000000 --cgroup "/$name" --remote-binary $binary one
		[[ $(share out/*/merged.folded "^$name;") == 100 ]]
	done
}

@test "hosts with and without flameagent merge under one root" {
	need perf
	start_workload
	ln -s "$FLAMEAGENT" "$HOSTS/home/agent"
	# shellcheck disable=SC2088 # the host expands it
	run -0 "${GATHER[@]}" -d 1 -F 499 --name "$name" --remote-binary '~/agent' one homeless
	row one 'Completed  '
	row homeless 'Completed \(perf fallback\)'
	[[ $(share out/*/merged.folded "^$name;") == 100 ]]
	[[ $stderr$output == *"2 hosts: "*" samples in "* ]]
}

@test "Ctrl-C stops the remote captures and keeps what they have" {
	need perf
	start_workload
	for binary in flameagent /absent; do
		rm -rf out
		background "${GATHER[@]}" -d 10m -F 997 --name "$name" --remote-binary $binary one silent >table
		eventually capture_has_begun
		await_cpu "$workload" 100
		kill -INT "$pid"
		code=0
		wait "$pid" || code=$?
		output=$(<table)
		((code == 1))
		row one 'Interrupted.* out/.*one.zip'
		row silent 'Interrupted: stopped before its profile came'
		(($(total out/*/merged.folded nibble) > 0))
		nothing_is_left
	done
}

capture_has_begun() {
	local capture
	capture=$(captures) && [[ -n $(find "/proc/${capture%%$'\n'*}/fd" -lname '*perf_event*') ]]
}

@test "a hang-up keeps what the captures have, though it comes twice" {
	start_workload
	background env --default-signal=HUP "${GATHER[@]}" -d 10m -F 997 --name "$name" one 2>log
	eventually capture_has_begun
	await_cpu "$workload" 100
	kill -HUP "$pid"
	eventually grep -q 'stopping the captures' log
	kill -HUP "$pid" || true
	wait "$pid" || (($? == 1))
	grep -q '^one  *Interrupted.*one.zip' out/*/summary.txt
	(($(total out/*/merged.folded nibble) > 0))
}

@test "a terminal gets a bar for each host, and a pipe gets none" {
	command=("${GATHER[@]}" -d 100ms --timeout 1 --name "$name" --remote-binary faulty_agent good hung)
	run -1 script -qec "${command[*]@Q}" /dev/null
	[[ $output == *'% hung: sampling'* && $output == *'=] 100% good: done'* ]]
	[[ $output == *'100% 0 waiting, 0 sampling, 1 done, 1 failed'*$'\e[JNode '* ]]
	run -1 "${command[@]}"
	[[ $output != *$'\e'* ]]
}

@test "captures end even when gather is killed" {
	start_workload
	background "${GATHER[@]}" -d 10m --name "$name" one
	eventually captures
	kill -KILL "$pid"
	nothing_is_left
}

@test "--from reads each host's store" {
	start_workload
	background flameagent daemon --dir store --interval 1s -F 499 --pid "$workload"
	eventually test -s store/latest.folded
	kill "$pid"
	wait "$pid"
	flameagent query -q --dir store --from -10m -o stored.folded

	"${GATHER[@]}" --from -10m --to now --dir "$PWD/store" --name "$name" one two
	[[ $(total out/*/merged.folded) == $((2 * $(total stored.folded))) ]]
	run -1 "${GATHER[@]}" --from -10m --remote-binary /absent one
	row one 'Failed: /absent is not installed, so there is no store'
}

@test "a host that cannot be reached or has neither tool gets its true cause" {
	run -1 "${GATHER[@]}" --name "$name" --remote-binary /absent stranger changed bare
	row stranger 'Failed: .*Permission denied'
	row changed 'Failed: .*IDENTIFICATION HAS CHANGED'
	row bare 'Failed: neither /absent nor perf is installed'
	run -1 "${GATHER[@]}" --name "$name" --connect-timeout 1 silent
	row silent 'Failed: .*timed out'
	[[ -d out && -z $(find out -name 'merged.*') ]]
}

@test "a host that hangs, crashes or talks nonsense fails alone" {
	run -1 --separate-stderr "${GATHER[@]}" -d 100ms --timeout 3 --name "$name" --remote-binary faulty_agent \
		good hung crashed babbling cut escaping
	row good Completed
	row hung 'Failed: timed out: no reply'
	row crashed 'Failed: flameagent was killed by signal 9'
	row babbling 'Failed: the reply of babbling: '
	row cut 'Failed: .*cut short'
	row escaping 'Failed: \\x1b\[2Jgone wrong'
	[[ $output$stderr != *$'\e'* ]]
	[[ $(total out/*/merged.folded) == 10 ]]
}

@test "--json gives the same results to scripts" {
	run -1 --separate-stderr "${GATHER[@]}" --json --name "$name" --remote-binary faulty_agent good escaping
	jq -e --argjson size "$(stat -c %s out/*/good.zip)" '.merged == .folder + "/merged.pb.gz" and
		.hosts[0].pack_path == .folder + "/good.zip" and
		(.hosts | map([.node, .status, .tool, .total, .size, .error != null])) ==
		[["good", "completed", "flameagent", 10, $size, false],
		 ["escaping", "failed", "flameagent", 0, 0, true]]' <<<"$output"
	grep -q '^good  *Completed' out/*/summary.txt
}

@test "options reach the host as plain words, also through --sudo" {
	odd='a b'\''; $(touch made) `touch made` "*\'$'\n''$HOME'
	printf '#!/bin/sh\n[ "$1" = -n ] && shift && UNDER_SUDO=yes exec "$@"\n' >"$HOSTS/bin/sudo"
	chmod +x "$HOSTS/bin/sudo"
	"${GATHER[@]}" --sudo --remote-binary faulty_agent -d 1.5 -c 7 -e "$odd" --name "-$odd" good
	diff "$HOSTS/arguments" <(printf '%s\n' sudo=yes attach --duration=1.500 --period=7 \
		"--event=$odd" "--name=-$odd" --quiet --format=pprof -o -)

	# With no target. The run above showed that the stand-in is found, so nothing is sampled.
	"${GATHER[@]}" --remote-binary faulty_agent good
	diff "$HOSTS/arguments" <(printf '%s\n' sudo= attach --duration=20.000 --frequency=99 --all \
		--quiet --format=pprof -o -)
}

@test "a hosts file may have comments, commas, CRLF and repeats, and more hosts than sshd lets in at once" {
	port=$(awk '/^ListenAddress/ { sub(/.*:/, ""); print }' "$HOSTS/sshd_config")
	printf '\xef\xbb\xbf# the cluster\r\nn1, n2 # two\r\n\r\nn1\r\nn3:%s\r\nn3_%s\r\n' "$port" "$port" >hosts.txt
	run -0 "${GATHER[@]}" --name "$name" --remote-binary faulty_agent --hosts hosts.txt m{1..20}
	[[ $output == *"n1 is named again"* ]]
	[[ $(find out -name '*.zip' | wc -l) == 24 && $(total out/*/merged.folded) == 240 ]]
}

@test "mistakes are refused before any host is called" {
	for host in -oBatchMode=no 'a;b' 'a b' '$(id)' ../a user@-v ''; do
		refuses 2 'is no host' "${GATHER[@]}" --name "$name" -- "$host"
	done
	printf 'one\ntwo|three\n' >hosts.txt
	refuses 1 "hosts.txt: line 2: 'two\|three' is no host" "${GATHER[@]}" --name "$name" --hosts hosts.txt
	refuses 2 'at least one host' "${GATHER[@]}"
	refuses 2 'cannot be empty' "${GATHER[@]}" --name '' dead
	refuses 2 'do not apply' "${GATHER[@]}" --from -1h -d 5 dead
	refuses 2 'earlier than' "${GATHER[@]}" --from -1h --to -2h dead
	refuses 2 'either -F or -c' "${GATHER[@]}" -F 9 -c 9 dead
	refuses 1 'cannot make hosts.txt/' "${GATHER[@]}" --out hosts.txt dead
	[[ ! -e out ]]
}
