#!/usr/bin/env bats
# The package under a real systemd. The tests follow each other, on one installation.
# shellcheck disable=SC2016

load ../cli/common

STORE=/var/lib/flameagent
OVERRIDES=/etc/systemd/system/flameagent.service.d
PATH=/usr/bin:/usr/sbin

setup() {
	[[ $FLAMEAGENT_GUEST ]] || fail "run this through make test-vm"
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	journalctl -u flameagent -n 20 --no-pager
}

property() {
	systemctl show flameagent -P "$1"
}

# A program that only its owner may read, in a mount namespace of its own.
run_hidden() {
	systemd-run -q --wait -p User=someone -p PrivateTmp=yes \
		sh -c 'cp /home/someone/deep /tmp/private && exec /tmp/private 5 3'
}

stores_more() {
	(($(flameagent query -q --list | wc -l) > $1))
}

@test "installing the package starts the service as its own user" {
	dpkg -i "$(dirname "$FLAMEAGENT")"/flameagent_*.deb
	systemctl is-active flameagent
	[[ $(ps -o user:20= -p "$(property MainPID)") == flameagent ]]
	journalctl -u flameagent | grep 'sampling with bpf'
	systemd-analyze verify --man=no flameagent.service
}

@test "a restart stores the part interval and reads /etc/default" {
	echo 'FLAMEAGENT_OPTIONS="--interval 2s --off-cpu --listen 127.0.0.1:7117"' >/etc/default/flameagent
	systemctl restart flameagent
	[[ -s $STORE/latest.svg ]]
	eventually stores_more 4
	journalctl -u flameagent | grep 'off CPU.*; cost'
	[[ $(property StatusText) == *'; cost '* ]]
}

@test "it names another user's private program, with its unit and kernel frames" {
	useradd -m someone
	chmod 700 /home/someone
	install -o someone -m 700 "$(dirname "$FLAMEAGENT")/workloads/deep" /home/someone
	systemd-run -q --wait -u shop -p User=someone /home/someone/deep 300 3
	run_hidden
	systemd-run -q --wait -u copy dd if=/dev/zero of=/dev/null bs=1M count=2000
	eventually stores_more $(($(flameagent query -q --list | wc -l) + 1))

	flameagent query --where unit=shop.service -o shop.folded
	within "$(share shop.folded '^deep;_start;.*;main;descend;.*;spin')" 80 100
	flameagent query --where process=private -o private.folded
	within "$(share private.folded ';main;descend;.*;spin')" 80 100
	flameagent query --where unit=copy.service -o copy.folded
	within "$(share copy.folded 'read_zero_\[k\]')" 20 100
}

# names_with SETTING...: what the service, so changed, calls a private program's and dd's frames.
names_with() {
	mkdir -p "$OVERRIDES"
	printf '%s\n' '[Service]' 'Restart=no' "$@" >"$OVERRIDES/rights.conf"
	systemctl daemon-reload
	systemctl reset-failed flameagent
	rm -rf "$STORE"/2*
	if systemctl restart flameagent; then
		run_hidden
		dd if=/dev/zero of=/dev/null bs=1M count=1000 status=none
		systemctl stop flameagent
		flameagent query -q -o - | grep -oE '\bdescend\b|read_zero' | sort -u | xargs
	fi
	rm "$OVERRIDES/rights.conf"
	systemctl daemon-reload
}

names_without() {
	names_with "CapabilityBoundingSet=~$1" "AmbientCapabilities=~$1"
}

@test "each capability is needed" {
	systemctl stop flameagent
	for pair in SYS_ADMIN: SYS_PTRACE:read_zero DAC_READ_SEARCH:read_zero SYSLOG:descend; do
		names=$(names_without "CAP_${pair%:*}")
		[[ $names == "${pair#*:}" ]] || faults+=" without ${pair%:*}: '$names'"
	done
	[[ -z $faults ]] || fail "$faults"
}

@test "at perf_event_paranoid 2, lesser capabilities do for CAP_SYS_ADMIN" {
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	names=$(names_with {CapabilityBoundingSet,AmbientCapabilities}={~CAP_SYS_ADMIN,'CAP_BPF CAP_PERFMON CAP_CHECKPOINT_RESTORE'})
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	[[ $names == 'descend read_zero' ]]
	journalctl -u flameagent | grep 'sampling with' | tail -n 1 | grep bpf
}

@test "the web server's confined child parses an upload" {
	systemctl start flameagent
	exec 5<>/dev/tcp/127.0.0.1/7117
	printf '%s\r\n' 'POST /api/profiles?name=a HTTP/1.0' 'Host: 127.0.0.1:7117' \
		"Authorization: Bearer $(<"$STORE/web/token")" 'Content-Length: 7' '' 'a;b 1' >&5
	[[ $(tee /dev/stderr <&5) == *' 201 '* ]]
}

@test "only root and the group may read the profiles" {
	refuses 1 'Permission denied; .*sudo' runuser -u nobody -- flameagent query --list
	runuser -u nobody -g flameagent -- flameagent query --list
}

@test "the watchdog replaces a daemon that hangs" {
	mkdir -p "$OVERRIDES"
	printf '[Service]\nWatchdogSec=25s\nWatchdogSignal=KILL\nRestartSec=0\n' >"$OVERRIDES/soon.conf"
	systemctl daemon-reload
	systemctl restart flameagent
	sleep 30
	(($(property NRestarts) == 0))
	kill -STOP "$(property MainPID)"
	sleep 15
	eventually eval '(($(property NRestarts) == 1))'
	eventually systemctl is-active -q flameagent
}

@test "it stops cleanly, and the installed binary profiles a command" {
	systemctl stop flameagent
	[[ $(property Result) == success ]]
	journalctl -u flameagent -n 5 | grep 'stopped: .* samples taken'
	flameagent run -o dd.svg -- dd if=/dev/zero of=/dev/null bs=1M count=500
	grep -q read_zero dd.svg
}

@test "removing the package keeps the profiles" {
	systemctl start flameagent
	dpkg --purge flameagent
	run ! systemctl is-active flameagent
	[[ -s $STORE/latest.pb.gz && ! -e /usr/bin/flameagent ]]
}
