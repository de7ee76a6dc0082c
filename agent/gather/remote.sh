# What `flameagent gather` runs on a host. It arrives on standard input, behind assignments to the
# variables that it reads. That input then stays open and silent: its end, whether from Ctrl-C or
# from a lost connection, stops the capture. reply.h describes what is written back.
# shellcheck shell=sh disable=SC2154

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

# supervise COMMAND...: runs it until it ends or our input does.
supervise() {
	"$@" 3<&- </dev/null &
	worker=$!
	{
		read -r _ <&3
		kill -TERM "$worker"
		for _ in 1 2 3 4 5 6 7 8 9 10; do
			sleep 1
			kill -0 "$worker" || exit
		done
		kill -KILL "$worker"
	} >/dev/null 2>&1 &
	watcher=$!
	wait "$worker" 2>/dev/null
	status=$?
	kill -KILL "$watcher" 2>/dev/null
	wait "$watcher" 2>/dev/null
	return "$status"
}

# announce TOOL PROGRAM
announce() {
	printf '\n@flameagent facts\n'
	{
		printf 'Host name: %s\n' "$(uname -n)"
		printf 'Kernel: %s\n' "$(uname -srm)"
		sed -n 's/^PRETTY_NAME="\{0,1\}\([^"]*\).*/System: \1/p' /etc/os-release
		awk -F ': *' '/^processor/ { n++ } /^model name/ { model = $2 }
			/^Mem(Total|Available)/ { memory[$1] = $2 / 1024 }
			END { printf "CPUs: %d %s\nMemory: %d MiB, %d MiB available\n", n, model,
				memory["MemTotal"], memory["MemAvailable"] }' /proc/cpuinfo /proc/meminfo
		read -r one five fifteen _ </proc/loadavg
		printf 'Load: %s %s %s\n' "$one" "$five" "$fifteen"
		date -u '+Clock: %Y-%m-%dT%H:%M:%SZ'
		printf 'Tool: %s\n' "$("$2" --version)"
	} 2>/dev/null
	printf '\n@flameagent profile %s\n' "$1"
}

use_flameagent() {
	announce flameagent "$binary"
	if [ -n "$to" ]; then
		set -- query ${from:+"--from=@$from"} "--to=@$to" ${dir:+"--dir=$dir"} \
			${name:+"--where=process=$short_name"} ${cgroup:+"--where=cgroup=$cgroup"}
	else
		set -- attach "--duration=$seconds" ${frequency:+"--frequency=$frequency"} \
			${period:+"--period=$period"} ${event:+"--event=$event"} \
			${name:+"--name=$name"} ${cgroup:+"--cgroup=$cgroup"}
		[ -n "$name$cgroup" ] || set -- "$@" --all
	fi
	supervise "$binary" "$@" --quiet --format=pprof -o -
}

pids_named() {
	for process in /proc/[0-9]*; do
		IFS= read -r comm <"$process/comm" && [ "$comm" = "$short_name" ] &&
			echo "${process#/proc/}"
	done
}

pids_in_cgroup() {
	folder=$cgroup
	[ -f "$folder/cgroup.procs" ] ||
		folder=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)/$cgroup
	cd -- "$folder" && find . -name cgroup.procs -exec cat {} +
}

use_perf() {
	if [ -n "$name" ]; then
		pids=$(pids_named 2>/dev/null | tr '\n' ,)
		[ -n "$pids" ] || fail "no process is named '$name'"
	elif [ -n "$cgroup" ]; then
		pids=$(pids_in_cgroup 2>/dev/null | tr '\n' ,)
		[ -n "$pids" ] || fail "cgroup $cgroup does not exist or holds no process"
	else
		pids=
	fi
	if [ -n "$pids" ]; then set -- -p "${pids%,}"; else set -- -a; fi
	if [ -n "$period" ]; then set -- "$@" -c "$period"; else set -- "$@" -F "$frequency"; fi

	# The recording has no name, so nothing is left behind however we end.
	recording=$(mktemp) || exit
	# shellcheck disable=SC2094
	exec 4>"$recording" 5<"$recording"
	rm -f "$recording"

	announce perf perf
	# After a signal, perf finishes its recording and then dies of it.
	supervise perf record -g --no-buildid-cache -e "${event:-cpu-clock}" "$@" -o - \
		-- sleep "$seconds" >&4 || [ "$status" -eq 143 ] || exit "$status"
	set -- -i - -F comm,pid,tid,time,period,event,ip,sym,dso
	# An old perf lacks the option.
	if perf script -h 2>&1 | grep -q -e --show-lost-events; then set -- "$@" --show-lost-events; fi
	perf script "$@" <&5
}

main() {
	exec 3<&0 </dev/null
	printf '\n@flameagent messages\n' >&2
	export LC_ALL=C
	PATH=$PATH:/usr/local/bin:/usr/sbin
	short_name=$(printf '%.15s' "$name") # as much as the kernel keeps
	case $binary in \~/*) binary=$HOME/${binary#??} ;; esac

	if found=$(command -v -- "$binary") && [ -x "$found" ]; then
		use_flameagent
	elif [ -n "$to" ]; then
		fail "$binary is not installed, so there is no store to read"
	elif command -v perf >/dev/null; then
		use_perf
	else
		fail "neither $binary nor perf is installed"
	fi
}

# On one line, or the shell would wait for more input.
main; exit
