# `flameagent push`, against a local server that enforces the real ones' limits.
# shellcheck disable=SC2154 # bats and the helpers set variables
load common
load push_server

@test "both servers receive every stack and count, with our labels and the user's" {
	printf 'main;work 7\nmain;rest;idle 3\n' >api.folded
	for format in pyroscope parca; do
		rm -rf server
		start_server
		flameagent push --push "$url/" --push-format $format -F 100 \
			--label 'team="core" é' --label host=db1 api.folded
		diff <(sort server/received.folded) - <<-END
			db1;api;main;rest;idle 3
			db1;api;main;work 7
		END
		requests -e '.[0].period == 10000000 and .[0].labels == {"__name__": "process_cpu",
			"host": "db1", "service_name": "api", "team": "\"core\" é"}'
	done
}

@test "a file with no duration lasts as long as its CPU time, or as --duration says" {
	echo 'main;work 250' >api.folded
	start_server
	flameagent push --push "$url" --push-format parca -F 100 api.folded
	flameagent push --push "$url" --push-format parca -F 100 --duration 1m api.folded
	requests -e 'map(.duration) == [2.5e9, 60e9]'
}

@test "frames that a file has only as addresses are pushed by name, as convert gives them" {
	need cc google-pprof
	cc -O1 -o kiln "$WORKLOADS/kiln.c"
	LD_PRELOAD=libprofiler.so.0 CPUPROFILE=cpu ./kiln 200 2>log
	start_server
	flameagent push --push "$url" cpu
	grep -q ';main;.*glaze' server/received.folded
}

@test "a profile past the limits on samples and size is split, and no part shadows another" {
	awk 'BEGIN { for (i = 0; i < 40000; i++) printf "main;a%d;b%d %d\n", i % 200, i / 200, i % 7 + 1 }' >many.folded
	awk 'BEGIN { for (i = 0; i < 3000; i++) printf "main;f%d_%01000d 2\n", i, i }' >wide.folded
	start_server
	flameagent push --push "$url" -F 99 --label service_name=one many.folded wide.folded
	received_exactly <(cat many.folded wide.folded)
	requests -e 'map(select(.status == 200)) | length >= 6 and all(.repeated | not)'
}

@test "a deep stack keeps its root, leaf and count: recursion folds first, then the middle goes" {
	{
		echo "main;$(printf 'even;odd;%.0s' {1..3000})leaf_a 5"
		echo "main;$(printf 'f%d;' {1..3000})leaf_b 6"
		echo "main;again;again;leaf_c 7"
	} >deep.folded
	start_server
	flameagent push --push "$url" -F 99 --label host=h deep.folded
	grep -qx 'h;deep;main;even;odd;leaf_a 5' server/received.folded
	grep -qx 'h;deep;main;f1;.*;\[frames elided\];.*;f3000;leaf_b 6' server/received.folded
	grep -qx 'h;deep;main;again;again;leaf_c 7' server/received.folded
	[[ ! -s server/violations ]]

	rm -r server
	start_server
	flameagent push --push "$url" -F 99 --push-format parca deep.folded
	received_exactly deep.folded
}

@test "one stack that is too large by itself loses frames, not its count" {
	awk 'BEGIN { for (i = 0; i < 900; i++) printf "f%d_%04000d;", i, i; print "leaf 9" }' >long.folded
	start_server
	flameagent push --push "$url" -F 99 long.folded
	grep -q ';leaf 9$' server/received.folded
}

@test "names that are not UTF-8 arrive" {
	printf 'main;caf\xe9 2\n' >$'caf\xe9.folded'
	start_server
	flameagent push --push "$url" -F 99 --label host=h caf*.folded
	[[ $(<server/received.folded) == 'h;caf�;main;caf� 2' ]]
}

@test "failures that may pass are retried, after Retry-After" {
	echo 'main 4' >a.folded
	start_server --faults reset,429,503
	flameagent push --push "$url" -F 99 a.folded
	received_exactly a.folded
	requests -e 'length == 4 and .[1].time - .[0].time >= 0.5 and
		.[2].time - .[1].time >= 2 and .[3].time - .[2].time >= 2'
}

@test "a refusal is not retried, gives the server's reason, and spares the other files" {
	echo 'main 4' >a.folded
	start_server --faults 400,401,403,404,413,422,302,400
	for code in 400 401 403 404 413 422 302; do
		refuses 1 "a.folded: refused by $url: HTTP $code: as the test asked" \
			flameagent push --push "$url" -F 99 a.folded
	done
	requests -e 'length == 7'
	run -1 flameagent push --push "$url" -F 99 a.folded a.folded
	[[ $output == *"1 of 2 files were not pushed"* ]]
	received_exactly a.folded
}

@test "a series that the server has no room for does not hold up the others" {
	echo 'main 4' | tee a.folded >b.folded
	start_server --max-series 1
	run -1 flameagent push --push "$url" -F 99 a.folded b.folded a.folded
	[[ $output == *"b.folded: refused by"*"series limit"* ]]
	requests -e 'map(.status) == [200, 429, 200]'
}

@test "a web page is no receipt" {
	echo 'main 4' >a.folded
	start_server --faults page
	refuses 1 'web page; check the URL and --push-format' flameagent push --push "$url" -F 99 a.folded
}

@test "a server that stays down is given up on" {
	echo 'main 4' >a.folded
	start_server --faults 500 --cycle
	refuses 1 "cannot push to $url: HTTP 500" flameagent push --push "$url" -F 99 --retry-for 1s a.folded
}

@test "credentials come from a file, however it was saved, and never show in messages" {
	echo 'main 4' >a.folded
	printf '\xef\xbb\xbf# ours\r\ntenant = blue\r\nuser=ann\r\npassword=s=cret\r\n' >basic
	start_server --header 'X-Scope-OrgID: blue' --header "Authorization: Basic $(printf ann:s=cret | base64)"
	flameagent push --push "$url" -F 99 --push-credentials basic a.folded
	received_exactly a.folded

	printf 'tenant=blue\ntoken=hunter2\n' >bearer
	refuses 1 'HTTP 401: bad Authorization: Bearer \*\*\*$' \
		flameagent push --push "$url" -F 99 --push-credentials bearer a.folded
	grep -q 'Bearer hunter2' server/violations

	echo hunter2 >bare
	refuses 1 'bare: line 1: expected' flameagent push --push "$url" --push-credentials bare a.folded
	[[ $stderr != *hunter2* ]]
	refuses 2 'use --push-credentials' flameagent push --push "${url/\/\////ann:hunter2@}" a.folded
	[[ $stderr != *hunter2* ]]
}

@test "TLS is verified, against --ca-file if given" {
	need openssl
	echo 'main 4' >a.folded
	for name in other ca; do
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -days 1 \
			-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out $name.pem 2>/dev/null
	done
	cat ca.pem key.pem >both.pem
	start_server --certificate both.pem
	secure=${url/http/https}
	refuses 1 'certificate.*--ca-file' flameagent push --push "$secure" -F 99 a.folded
	refuses 1 'certificate' flameagent push --push "$secure" --ca-file other.pem -F 99 a.folded
	requests -e 'length == 0'
	flameagent push --push "$secure" --ca-file ca.pem -F 99 a.folded
	received_exactly a.folded
}

@test "a file that the server could not use is refused here, with the remedy" {
	echo 'main 4' >a.folded
	printf 'app 1 1.000000: 5 cycles:\n\t10 main (/bin/app)\n\napp 1 2.000000: 9 cycles:\n\t10 main (/bin/app)\n' >cycles.txt
	start_server
	refuses 1 'too old for the server; use --at now' flameagent push --push "$url" -F 99 --at -2h a.folded
	refuses 1 'cycles are not CPU time' flameagent push --push "$url" cycles.txt
	requests -e 'length == 0'
	flameagent push --push "$url" --weight samples -F 99 cycles.txt
	[[ $(total server/received.folded ';app;main$') == 2 ]]
	run -0 flameagent push --push "$url" a.folded
	[[ $output == *"assuming -F 99"* ]]
}

@test "labels that a server would refuse are usage errors" {
	start_server
	refuses 2 'not KEY=VALUE' flameagent push --push "$url" --label env a
	refuses 2 'no label name' flameagent push --push "$url" --label a-b=c a
	refuses 2 'no label name' flameagent push --push "$url" --label __name__=c a
	refuses 2 'given twice' flameagent push --push "$url" --label a=b --label a=c a
	refuses 2 'up to 2048 bytes' flameagent push --push "$url" --label "a=$(printf '%02049d' 1)" a
	refuses 2 'at most 20' flameagent push --push "$url" --label=k{1..21}=v a
	refuses 2 'must start with http' flameagent push --push "${url#http://}" a
	refuses 2 'name the server' flameagent push a
}
