# The local push server, for tests that `load common` first.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and common.bash sets those

# start_server [OPTION...]: keeps its files in ./server, and sets $url and $server_pid.
start_server() {
	need protoc jq
	/usr/bin/python3 -c 'import google.protobuf' || skip "needs python3-protobuf"
	unset http_proxy https_proxy HTTPS_PROXY all_proxy ALL_PROXY
	rm -f server.out
	background /usr/bin/python3 -B "$ROOT/tests/servers/push_server.py" server "$@" >server.out
	server_pid=$pid
	eventually grep -q ready server.out
	url=http://127.0.0.1:$(<server/port)
}

# requests JQ-ARGUMENT...: asks about the array of all requests.
requests() {
	jq --slurp "$@" server/requests.jsonl
}

# received_exactly FOLDED: the server stored these stacks, and refused nothing.
received_exactly() {
	diff <(cut -d ';' -f 3- server/received.folded | sort) <(sort "$1") | cut -c -200 >difference
	[[ ! -s difference && ! -s server/violations ]] || fail "$(head -n 5 difference server/violations)"
}
