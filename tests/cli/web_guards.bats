#!/usr/bin/env bats
# Each guard of the web server refuses.
# shellcheck disable=SC2154 # set by the helpers

load common
load web

status_of() {
	curl -sS -o reply -w '%{http_code}' "$@"
}

# A regex that takes this profile's one name minutes.
SLOW_REGEX='(a|b)*a(a|b){16}c'
upload_long_name() {
	awk 'BEGIN { srand(1); for (i = 0; i < 60000; i++) printf rand() < 0.5 ? "a" : "b"; print " 1" }' >long.folded
	upload long.folded
}

find_sealed_worker() {
	worker=$(pgrep -P "$server") && grep -q $'^Seccomp:\t2' "/proc/$worker/status"
}

@test "every route but /healthz wants the token" {
	serve
	[[ $(status_of "$url/healthz") == 200 ]]
	for route in GET:/ GET:/history GET:/assets/x/shell.js GET:/metrics GET:/debug/pprof/profile \
		GET:/api/{status,profiles,profiles/x.svg,diff.svg,query.svg,timeline,processes,captures/x,absent} \
		POST:/api/{profiles,captures} DELETE:/api/{profiles,captures}/x PATCH:/api/profiles/x; do
		[[ $(status_of -X "${route%%:*}" "$url${route#*:}") == 401 ]] || fail "$route"
	done
	jq -e .error reply
	for wrong in '' "${token%?}" "${token}0" "$token$token"; do
		[[ $(status_of "$url/metrics?token=$wrong") == 401 ]]
		[[ $(status_of -H "Authorization: Bearer $wrong" "$url/metrics") == 401 ]]
		[[ $(status_of -b "flameagent_$port=$wrong" "$url/metrics") == 401 ]]
	done
}

@test "the token is private, stays out of the log, and becomes a strict cookie" {
	serve
	[[ $(stat -c %a store/web/token) == 600 && ${#token} -ge 32 ]]
	[[ $(status_of -D head -c jar "$url/?token=$token") == 200 ]]
	grep -i '^set-cookie: .*HttpOnly; SameSite=Strict' head
	grep -i "^content-security-policy: default-src 'none'; script-src 'self';" head | grep -v unsafe
	[[ $(status_of -b jar "$url/api/profiles") == 200 ]]
	stop_server
	run -1 grep -F "$token" server.log
}

@test "on a terminal the address has the token, and by default it is loopback" {
	need script
	background script -qfc "exec flameagent serve --dir store --listen 0" screen >/dev/null </dev/null
	eventually grep -qs serving screen
	grep -E "http://127\.0\.0\.1:[0-9]+/\?token=$(cat store/web/token)" screen
	kill "$(pgrep -P "$pid")"
}

@test "a token file may have base64 and a line end of either kind" {
	printf 'c2VjcmV0+/==\r\n' >mine
	serve --token-file mine
	[[ $(status_of -c jar "$url/metrics?token=c2VjcmV0+/==") == 200 && ! -e store/web/token ]]
	[[ $(status_of -b jar "$url/metrics") == 200 ]]
}

@test "another Host, Origin or site is refused" {
	serve --allow-host proxy.example
	answers 403 allow-host /api/profiles -H 'Host: other.example'
	answers 403 allow-host /api/profiles -H 'Host: localhost.other.example'
	answers 400 'no Host' /api/profiles -H 'Host:' --http1.0
	for origin in http://other.example http://127.0.0.1:1 null; do
		answers 403 'another origin' '/api/profiles?name=x' -H "Origin: $origin" -d 'main 1'
	done
	answers 403 'another origin' /api/processes -H 'Sec-Fetch-Site: same-site' -H 'Sec-Fetch-Dest: image'
	history_is_empty

	answers 200 . /api/profiles -H 'Host: localhost:9000' -H 'Origin: http://localhost:9000'
	answers 200 . /api/profiles -H 'Host: [::1]:9000'
	answers 200 . /api/profiles -H 'Host: Proxy.example' -H 'Origin: https://proxy.example'
}

@test "a page on another port of an allowed host is another origin" {
	serve --allow-host proxy.example
	answers 403 'another origin' /api/profiles -d 'main 1' \
		-H "Host: proxy.example:$port" -H 'Origin: http://proxy.example:1'
	answers 403 'another origin' /api/profiles -d 'main 1' -H 'Origin: https://proxy.example:1' \
		-H 'Sec-Fetch-Site: same-site' -H 'Sec-Fetch-Dest: document'
	history_is_empty

	# A link from elsewhere, and proxies that rewrite Host or drop its port.
	answers 200 . / -H 'Sec-Fetch-Site: cross-site' -H 'Sec-Fetch-Dest: document'
	for host in "127.0.0.1:$port" proxy.example proxy.example:8443; do
		answers 201 '"id"' /api/profiles -d 'main 1' -H "Host: $host" \
			-H 'Origin: https://proxy.example:8443' -H 'Sec-Fetch-Site: same-origin'
	done
}

@test "a body past the limit is refused, announced or not" {
	serve --max-upload 64K
	seq -f 'main;f%g 1' 20000 >large.folded
	# As curl does unasked for a large body: the server hangs up on one that it has refused.
	local asks_first=(-H 'Expect: 100-continue' --expect100-timeout 60)
	answers 413 'larger than 64' /api/profiles --data-binary @large.folded "${asks_first[@]}"
	answers 413 'larger than 64' /api/profiles --data-binary @large.folded -H 'Transfer-Encoding: chunked'
	answers 413 'larger than' /api/captures --data-binary @large.folded "${asks_first[@]}"
	history_is_empty
}

@test "no parameter or id names a file" {
	echo 'main 1' >one.folded
	serve
	id=$(upload one.folded)
	for name in output symfs kallsyms debug-dir source-maps draw before-size; do
		answers 400 "unknown option --$name" "/api/profiles/$id.svg?$name=made"
		answers 400 "unknown option --$name" "/api/profiles?$name=made" -d 'main 1'
	done
	cp "store/web/history/$id.json" store/web/outside.json
	answers 404 'no profile' /api/profiles/../outside --path-as-is -X DELETE
	answers 404 'no profile' "/api/diff.svg?before=../outside&after=$id"
	answers 404 'nothing at' /assets/../token --path-as-is
	[[ -e store/web/outside.json && ! -e made ]]
}

@test "a slow regex is stopped, and a huge one refused" {
	serve
	id=$(upload_long_name)
	answers 400 'regular expression' "/api/profiles/$id.svg?focus=((a{999}){999}){999}"
	stop_server
	serve --request-timeout 1s
	answers 400 'took more than 1.0 s' "/api/profiles/$id.svg?focus=$SLOW_REGEX"
	run -1 pgrep -P "$server"
}

@test "a worker has no privileges, a memory limit and no environment, and ends with the server" {
	need_root
	SECRET=kept serve
	background ask "/api/profiles/$(upload_long_name).svg?focus=$SLOW_REGEX" -o late 2>/dev/null
	eventually find_sealed_worker
	grep -P '^Uid:(\t65534){4}$' "/proc/$worker/status"
	grep -P '^CapPrm:\t0+$' "/proc/$worker/status"
	grep -P '^NoNewPrivs:\t1$' "/proc/$worker/status"
	grep -q __asan_init "$FLAMEAGENT" || grep -E '^Max data size +2147483648' "/proc/$worker/limits"
	run -1 grep -a SECRET "/proc/$worker/environ"
	answers 200 ok /healthz
	stop_server
	[[ ! -e /proc/$worker ]]
}

@test "a service's ambient capabilities do not reach a worker" {
	need_root
	need setpriv
	make_open_dir
	cp "$FLAMEAGENT" "$open_dir"
	start_server setpriv --reuid 4242 --regid 4242 --clear-groups --inh-caps +syslog \
		--ambient-caps +syslog "$open_dir/flameagent" serve --dir "$open_dir/store"
	grep -P '^CapEff:\t0+400000000$' "/proc/$server/status"
	background ask "/api/profiles/$(upload_long_name).svg?focus=$SLOW_REGEX" -o late 2>/dev/null
	eventually find_sealed_worker
	[[ $(grep -cP '^Cap(Inh|Prm|Eff|Amb):\t0+$' "/proc/$worker/status") == 4 ]]
	stop_server
}

@test "an uploaded perf.data is never named from kallsyms" {
	need_root
	need perf
	make_open_dir
	build_openly deep
	perf record -q -N --no-bpf-event --buildid-mmap -e cpu-clock -g -o perf.data -- \
		sh -c "$open_dir/deep 3 0.2; head -c 200M /dev/zero >/dev/null"
	flameagent convert -q perf.data -o local.folded
	grep -q ';spin' local.folded
	grep -q 'vfs_read_\[k\]' local.folded

	serve
	ask "/api/profiles/$(upload perf.data).folded" >sealed.folded
	[[ $(total sealed.folded) == $(total local.folded) ]]
	run -1 grep vfs_read sealed.folded
	answers 200 'Kernel frames have no names. For those, run' /api/profiles
	stop_server

	mkdir "$open_dir/empty"
	serve --upload-symfs "$open_dir/empty"
	ask "/api/profiles/$(upload perf.data).folded" | diff - sealed.folded
	stop_server

	serve --upload-symfs /
	ask "/api/profiles/$(upload perf.data).folded" >named.folded
	grep -q ';spin' named.folded
	run -1 grep vfs_read named.folded
}

@test "a client that drips its head or its body is hung up on" {
	serve --request-timeout 1s
	python3 - "$port" "$token" <<-'PYTHON'
		import contextlib, select, socket, sys, time
		head = f"POST /api/profiles HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {sys.argv[2]}\r\n"
		for start in head + "X-Slow: ", head + "Content-Length: 9999\r\n\r\n":
		    client = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
		    client.sendall(start.encode())
		    deadline = time.monotonic() + 20
		    while not select.select([client], [], [], 0.1)[0]:
		        assert time.monotonic() < deadline, "still connected"
		        with contextlib.suppress(ConnectionError):
		            client.send(b"x")
	PYTHON
	history_is_empty
}

@test "idle connections are bounded, and make way for a real request" {
	serve --request-timeout 10m
	python3 - "$port" "$server" <<-'PYTHON'
		import os, socket, sys, time, urllib.request
		idle = []
		for _ in range(300):
		    idle.append(socket.create_connection(("127.0.0.1", int(sys.argv[1]))))
		    time.sleep(0.002)
		idle[0].settimeout(20)
		assert idle[0].recv(1) == b""
		assert urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/healthz", timeout=20).status == 200
		assert len(os.listdir(f"/proc/{sys.argv[2]}/task")) <= 164
	PYTHON
}

@test "a client without the token cannot hold a connection by promising a body" {
	serve --request-timeout 10m
	exec {client}<>"/dev/tcp/127.0.0.1/$port"
	printf 'GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n' >&"$client"
	timeout 10 cat <&"$client" >reply
	grep -x ok reply
}

@test "uploads at once are bounded, and one that breaks off gives its turn back" {
	serve --request-timeout 10m
	for _ in {1..8}; do
		exec {client}<>"/dev/tcp/127.0.0.1/$port"
		printf 'POST /api/profiles?token=%s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 99\r\n\r\n' \
			"$token" >&"$client"
		read -r -u "$client" line
		[[ $line == *' 100 '* ]]
	done
	answers 429 'too many uploads' /api/profiles -d 'main 1'
	exec {client}>&-
	eventually answers 201 '"id"' /api/profiles -d 'main 1' 2>/dev/null
}
