#!/usr/bin/env bats
# PHP's frames. PHPS lists the versions.
# Runs alone, since it measures.
# shellcheck disable=SC2034,SC2154

load common
load scripts

PROGRAM=php
VERSIONS=${PHPS:-system}
JIT=(-d opcache.jit=tracing -d opcache.jit_buffer_size=16M)

is_at_least() {
	(($("$program" -n -r 'echo PHP_VERSION_ID;') >= $1))
}

# Sets $opcache to the options that turn it on. From 8.5 it is built in.
find_opcache() {
	opcache=(-d opcache.enable_cli=1 -d opcache.file_update_protection=0)
	is_at_least 80500 || opcache+=(-d zend_extension=opcache)
}

chains() {
	local fiber=''
	! is_at_least 80100 || fiber=fiber
	check_scenes "method recursion callback generator $fiber" "$program" -n scenes.php
	mostly method.managed ";spin \([^;]*scenes\.php:$(line_of 'the hot line' scenes.php)\)" 90
	mostly callback.folded '^[^;]*;__libc_start_main.*;callback [^;]*;array_map;(.*;)?zend_call_function;\{closure'
}

@test "PHP's functions have its own backtrace, at depth 2,000 and through C" {
	on_each_version chains
}

compiled() {
	find_opcache
	# 7.4 has opcache, but no JIT.
	if is_at_least 80000; then
		[[ $("$program" -n "${opcache[@]}" "${JIT[@]}" -r 'echo opcache_get_status()["jit"]["on"];') == 1 ]]
	fi
	check_scenes 'method recursion callback' "$program" -n "${opcache[@]}" "${JIT[@]}" scenes.php
	mostly callback.folded '^[^;]*;__libc_start_main.*;array_map;(.*;)?zend_call_function;\{closure'
}

@test "under opcache and its JIT, PHP's frames and the native ones stay" {
	on_each_version compiled
}

shares() {
	check_shares "$program" -n scenes.php
}

@test "PHP's functions get their true shares" {
	on_each_version shares
}

waits() {
	check_waits "$program" -n scenes.php
}

@test "waits have PHP's frames, also those that began before we came" {
	on_each_version waits
}

# check_fpm OPTION...: pages that differ only in their names take turns in the same two workers.
check_fpm() {
	local name agent server
	for name in aa bb cc; do
		echo "<?php require 'scenes.php';
			class Page_$name { static function serve_$name() { spin(0.004); } }
			Page_$name::serve_$name(); echo 'served $name';" >"page_$name.php"
	done
	port=$(/usr/bin/python3 -IS fastcgi.py)
	cat >fpm.conf <<-END
		[global]
		error_log = $PWD/fpm.log
		pid = $PWD/fpm.pid
		[www]
		listen = 127.0.0.1:$port
		user = root
		pm = static
		pm.max_children = 2
		pm.max_requests = 30
	END
	background setsid /usr/sbin/php-fpm8.2 -n -F -R -y fpm.conf "$@"
	server=$pid
	eventually grep -qs 'ready to handle' fpm.log
	background flameagent attach -F 997 -o out.folded --only managed "$server" 2>log
	agent=$pid
	eventually is_sampling "$agent"
	/usr/bin/python3 -IS fastcgi.py "$port" 60 "$PWD"/page_*.php >replies
	kill -INT "$agent"
	wait "$agent" || fail "$(cat log)"
	kill "$server"
	wait "$server"
	rm fpm.log

	grep ';spin ' out.folded >pages.folded
	(($(total pages.folded) >= 500))
	for name in aa bb cc; do
		[[ $(grep -c "served $name" replies) == 60 ]]
		within "$(share pages.folded ";\{main\} \([^;]*page_$name\.php\);Page_$name::serve_$name \([^;]*page_$name\.php\);spin ")" 27 40
	done
	run -1 grep -E '_aa.*_(bb|cc)|_bb.*_(aa|cc)|_cc.*_(aa|bb)|unknown' pages.folded
}

@test "under php-fpm, a function that was freed after a request does not lend its name to the next" {
	need /usr/sbin/php-fpm8.2
	check_fpm
}

@test "php-fpm's workers are named from opcache's shared memory, and under its JIT" {
	need /usr/sbin/php-fpm8.2
	check_fpm -d zend_extension=opcache -d opcache.file_update_protection=0 "${JIT[@]}"
}

@test "a thread-safe PHP, or an unknown version, keeps its native frames and says so once" {
	check_refusal 'this PHP is thread-safe' 'void zend_is_executing(void) {}'
	check_refusal 'this PHP is not one of 7.4 to 8.5' \
		'long executor_globals; const char id[] = "API20990101,NTS"; void zend_is_executing(void) {}'
}

teardown() {
	# The workers would outlive a master that is killed.
	[[ ! -e fpm.log ]] || kill -KILL -- "-$(cat fpm.pid)"
	stop_background
}
