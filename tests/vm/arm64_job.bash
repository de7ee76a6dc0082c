# The start of each job in an arm64 guest, which has no ps, awk or mount.
# shellcheck disable=SC2154
set -e
here=$PWD
mkdir /tmp/work
cp -r . /tmp/work
cd /tmp/work
PATH=$PWD/bin:$PATH

# profile NAME OPTION... COMMAND...
profile() {
	flameagent run -F 199 -o "$here/$1.folded" "${@:2}"
}

cpu_ticks() {
	local fields
	read -ra fields <"/proc/$target/stat"
	echo $((fields[13] + fields[14]))
}

# start SIGN COMMAND...: sets $target, once that has created the file SIGN or printed that word.
start() {
	rm -f "$1" printed
	"${@:2}" >printed 2>&1 &
	target=$!
	until [[ -e $1 ]] || grep -qs "$1" printed; do
		kill -0 "$target" || { cat printed && return 1; }
		sleep 0.3
	done
}

# Whether the agent has a second program for perf events: the copy for the target's runtime. Python's
# walk is in the first, and so takes PROGRAMS=1.
walks_in_the_kernel() {
	(($(cat /proc/"$1"/fdinfo/* 2>/dev/null | grep -c '^prog_type:.7$') >= ${PROGRAMS:-2}))
}

# sample NAME SECONDS [OPTION...]: profiles that much of the CPU time of $target, and ends it.
sample() {
	local agent until
	flameagent attach -F 99 -o "$here/$1.folded" "${@:3}" "$target" 2>log &
	agent=$!
	until walks_in_the_kernel $agent || grep 'cannot load\|unknown to us' log; do
		kill -0 $agent
		sleep 0.5
	done
	until=$(($(cpu_ticks) + 100 * $2))
	while (($(cpu_ticks) < until)); do sleep 0.5; done
	kill -INT $agent
	wait $agent
	kill -KILL "$target"
	cat log
}
