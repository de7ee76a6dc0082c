# Shared by the web server's tests: `load web`, after `load common`.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and common.bash sets those

export no_proxy=127.0.0.1

# start_server COMMAND...: starts it on a free port, and sets $server, $url, $port and $token.
start_server() {
	: >server.log
	background "$@" --listen 127.0.0.1:0 2>>server.log
	server=$pid
	eventually grep -q 'serving http' server.log || fail "$(cat server.log)"
	url=$(grep -o 'http://[0-9.:]*' server.log)
	port=${url##*:}
	token=$(cat "$(sed -n 's/.* with the token in //p' server.log)")
}

# serve [OPTION...]
serve() {
	start_server flameagent serve --dir store "$@"
}

# stop_server [SIGNAL]: it must end cleanly, which a sanitizer's finding would prevent.
# shellcheck disable=SC2120 # the tests pass a signal
stop_server() {
	local ending=$server
	server=
	kill -s "${1:-TERM}" "$ending"
	wait "$ending" || fail "$(cat server.log)"
}

# ask PATH [CURL_OPTION...]: with the token.
ask() {
	curl -sSg -H "Authorization: Bearer $token" "${@:2}" "$url$1"
}

# answers STATUS REGEX PATH [CURL_OPTION...]: the reply, which is left in the file `reply`, is so.
answers() {
	local code
	: >reply
	code=$(ask "${@:3}" -o reply -w '%{http_code}')
	[[ $code == "$1" && $(head -c 4000 reply | tr -d '\0') =~ $2 ]] ||
		fail "$3: wanted $1 with /$2/, got $code: $(head -c 400 reply)"
}

# upload FILE [QUERY]: prints the id.
upload() {
	answers 201 '"id"' "/api/profiles?name=${1##*/}&${2:-}" --data-binary "@$1" && jq -r .id reply
}

history_is_empty() {
	[[ $(ask /api/profiles) == '[]' && -z $(ls -A store/web/history) ]]
}

# A folder that other users can enter, unlike bats's own. Sets $open_dir.
make_open_dir() {
	open_dir=$(mktemp -d /tmp/flameagent-test.XXXXXX)
	chmod 1777 "$open_dir"
}

teardown() {
	local result=0
	[[ -z ${server:-} ]] || stop_server || result=1
	stop_background
	[[ -z ${open_dir:-} ]] || rm -rf "$open_dir"
	return "$result"
}

# build_openly WORKLOAD: into $open_dir.
build_openly() {
	build "$1"
	cp "$BATS_FILE_TMPDIR/bin/$1" "$open_dir"
}
