# The perf engine on the whole host, where BPF cannot run: on Linux 5.10, or under lockdown.
# shellcheck disable=SC2154 # common.bash sets $pid
load ../cli/common
load ../cli/daemon

setup_file() {
	[[ $FLAMEAGENT_GUEST ]] || fail "run this through make test-vm"
	[[ $(uname -r) == 5.10.* ]] && return
	mount -t securityfs security /sys/kernel/security
	echo confidentiality >/sys/kernel/security/lockdown
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$(dirname "$FLAMEAGENT")"/workloads/deep .
	cp deep other
}

# in_cgroup PATH COMMAND...: replaces this shell.
in_cgroup() {
	mkdir -p "/sys/fs/cgroup/$1"
	echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs" && exec "${@:2}"
}

@test "auto falls back and says why, and what needs BPF is refused" {
	why='too old'
	[[ $(uname -r) == 5.10.* ]] || why='locked down'
	run -0 flameagent run -o out.folded ./deep 20 1
	[[ $output == *"using the perf engine"*"$why"* ]]
	(($(total out.folded ';main;descend;.*;spin') > 0))
	refuses 125 "$why" flameagent run --engine bpf true
	refuses 1 "$why" flameagent daemon --off-cpu --dir store
}

@test "--all sees every user's processes, and marks a stack deeper than the copy" {
	background setpriv --reuid 1234 ./deep 20 100
	background ./other 10000 100
	await_cpu "$pid" 300
	flameagent attach --all -d 3 -o all.folded
	within "$(share all.folded '^deep;_start;.*;main;descend.*;spin')" 15 70
	within "$(share all.folded '^other;\[truncated\];descend.*;spin')" 15 70
}

@test "--cgroup takes those below it, and no sibling" {
	mkdir -p /sys/fs/cgroup/shop
	background in_cgroup shopping ./other 5 100
	start_daemon --cgroup /shop
	(in_cgroup shop/till ./deep 5 2)
	stop_daemon
	accounts_balance
	stored --group-by cgroup
	within "$(share stored.folded '^/shop/till;')" 100 100
	within "$(total stored.folded ';main;descend.*;spin')" 100 250
}

@test "--name takes only that name, also when it starts later" {
	background ./other 5 100
	start_daemon --name deep
	./deep 5 2
	stop_daemon
	stored
	within "$(share stored.folded '^deep;')" 100 100
	within "$(total stored.folded)" 100 250
}

@test "the daemon labels units, follows a CPU that comes online, and accounts for each sample" {
	# As under systemd. From here on samples carry their cgroup; before, /proc had to tell.
	echo +pids >/sys/fs/cgroup/cgroup.subtree_control
	echo 0 >/sys/devices/system/cpu/cpu1/online
	start_daemon
	grep 'sampling with perf' log
	echo 1 >/sys/devices/system/cpu/cpu1/online
	more_intervals 3
	(in_cgroup system.slice/shop.service taskset -c 1 ./deep 5 2)
	stop_daemon
	accounts_balance
	stored --where unit=shop.service
	within "$(total stored.folded '^deep;_start;.*;main;descend.*;spin')" 100 250
}
