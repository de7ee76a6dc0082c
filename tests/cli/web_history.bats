#!/usr/bin/env bats
# The web server's uploads, history and views.
# shellcheck disable=SC2154 # set by the helpers

load common
load web

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	printf 'main;parse;copy 600\nmain;render;copy 100\nmain;render 300\n' >before.folded
	printf 'main;parse;copy 200\nmain;render;copy 100\nmain;render 700\n' >after.folded
}

@test "an upload is listed, and comes back in every format" {
	need dot xmllint
	serve
	id=$(upload before.folded)
	ask /api/profiles | jq -e --arg id "$id" '. == [.[0]] and (.[0] |
		.id == $id and .name == "before.folded" and .source == "upload" and .samples == 1000)'
	diff <(ask "/api/profiles/$id.folded") <(LC_ALL=C sort before.folded)
	diff <(ask "/api/profiles/$id.pb.gz" | flameagent convert -q - -o -) <(LC_ALL=C sort before.folded)
	for ending in svg callgraph.svg; do
		answers 200 '<svg' "/api/profiles/$id.$ending"
		xmllint --nonet --noout reply
		grep -q render reply
	done
	answers 200 digraph "/api/profiles/$id.dot"
	answers 200 '70\.00%.*copy' "/api/profiles/$id.top.txt"
	ask "/api/profiles/$id.top.json" |
		jq -e '.total == 1000 and .rows[0] == {name: "copy", self: {value: 700}, total: {value: 700}}'
	answers 404 "no view '.png'" "/api/profiles/$id.png"
}

@test "an upload reads as convert reads it, whatever its format" {
	need node
	node --cpu-prof --cpu-prof-name=node.cpuprofile --prof --no-logfile-per-isolate \
		-e 'for (let i = 0, sum = 0; i < 5e7; i++) sum += i'
	flameagent convert -q node.cpuprofile -o node.pb.gz
	zstd -q before.folded
	xz after.folded
	cp node.pb.gz profile.pb.gz
	python3 -m zipfile -c pack.zip profile.pb.gz
	serve
	for file in node.cpuprofile node.pb.gz pack.zip before.folded.zst after.folded.xz; do
		diff <(ask "/api/profiles/$(upload "$file").folded") <(flameagent convert -q "$file" -o -)
	done
	ask "/api/profiles/$(upload v8.log).folded" >ours
	[[ $(total ours) -gt 0 && $(total ours) == $(total <(flameagent convert -q v8.log -o -)) ]]
}

@test "query parameters are the command line's options" {
	serve
	id=$(upload before.folded)
	diff <(ask "/api/profiles/$id.folded?focus=render&reverse&fold-recursion=1&hide=&icicle=false") \
		<(flameagent convert -q before.folded --focus render --reverse -o -)
	answers 200 'width="777"' "/api/profiles/$id.svg?width=777"
	answers 400 'did you mean|unknown option --focsu' "/api/profiles/$id.svg?focsu=x"
	answers 400 'bad regular expression' "/api/profiles/$id.svg?focus=("
	answers 400 absent "/api/profiles/$id.svg?focus=absent"
}

@test "a diff is the second minus the first" {
	serve
	pair="before=$(upload before.folded)&after=$(upload after.folded)"
	diff <(ask "/api/diff.folded?$pair") <(flameagent diff -q before.folded after.folded -o -)
	answers 200 '<svg' "/api/diff.svg?$pair"
	ask "/api/diff.top.json?$pair" | jq -e '.rows[] | select(.name == "render") |
		.self == {value: 700, before: 300, change: 40, is_noise: false}'
	answers 400 'needs two' "/api/diff.svg?${pair%&*}"
	answers 404 'no profile' "/api/diff.svg?${pair%&*}&after=0123456789abcdef"
}

@test "a bad upload gets the command line's message, and stores nothing" {
	echo 'Dear reader,' >letter.txt
	: >empty
	flameagent convert -q before.folded -o whole.pb.gz
	head -c 40 whole.pb.gz >cut.pb.gz
	serve
	for file in letter.txt empty cut.pb.gz; do
		answers 400 error "/api/profiles?name=$file" --data-binary "@$file"
		diff <(jq -r '"flameagent: " + .error' reply) <(flameagent convert "$file" -o - 2>&1)
	done
	history_is_empty
	[[ $(ls -A store/web) == $'history\ntoken' ]]
}

@test "an upload takes the command line's reading options" {
	serve
	answers 201 '"id"' '/api/profiles?input-format=folded&weight=samples' -d 'main 1'
	answers 400 '"error"' '/api/profiles?input-format=pprof' -d 'main 1'
	answers 400 '"--input-format: [^-]' '/api/profiles?input-format=absent' -d 'main 1'
	answers 400 '"--weight: [^-]' '/api/profiles?weight=absent' -d 'main 1'
}

@test "what an upload lost is kept as a warning" {
	{ seq -f 'main;f%g 1' 200 && echo 'main;no count'; } >torn.folded
	serve
	answers 200 '"warnings":"torn.folded: .*201' "/api/profiles/$(upload torn.folded)"
}

@test "renames and deletions survive a restart, and so does the token" {
	serve
	kept=$(upload before.folded)
	gone=$(upload after.folded)
	answers 200 'é \\"1' "/api/profiles/$kept" -X PATCH -d '{"name": "é \"1\"\n"}'
	answers 400 'a name must' "/api/profiles/$kept" -X PATCH -d '{"name": " "}'
	answers 204 '^$' "/api/profiles/$gone" -X DELETE
	answers 404 'no profile' "/api/profiles/$gone" -X DELETE
	old_token=$token
	stop_server

	serve
	[[ $token == "$old_token" && $(ls store/web/history) == "$kept.json"$'\n'"$kept.pb.gz" ]]
	ask /api/profiles | jq -e 'map(.name) == ["é \"1\"\n"]'
	ask "/api/profiles/$kept.folded" -D - | grep -q $'filename="1.folded"\r'
}

@test "a history from version 0.1.0 opens, and a damaged entry is skipped" {
	mkdir -p store/web
	cp -r "$DATA/web/history" store/web
	echo '{"name": "torn' >store/web/history/0123456789abcdef.json
	serve
	ask /api/profiles | jq -e 'map([.name, .source, .samples]) == [["before.folded", "upload", 1000]]'
	diff <(ask "/api/profiles/$(ask /api/profiles | jq -r '.[0].id').folded") <(LC_ALL=C sort before.folded)
	grep -q 'skipped in the history: .*0123456789abcdef.json' server.log
}

@test "without root it keeps its files under XDG_STATE_HOME, and works" {
	need_uid_0
	need setpriv
	make_open_dir
	cp "$FLAMEAGENT" "$open_dir"
	XDG_STATE_HOME=$open_dir/state start_server \
		setpriv --reuid 4242 --regid 4242 --clear-groups "$open_dir/flameagent" serve
	id=$(upload before.folded)
	[[ -s $open_dir/state/flameagent/web/history/$id.pb.gz ]]
	answers 200 '<svg' "/api/profiles/$id.svg"
	background sleep 60
	answers 400 'sudo|root' /api/captures -d "{\"pid\": $pid}"
}

@test "what root adds to a service's store belongs to the service" {
	need_uid_0
	install -d -o 4242 store
	serve
	upload before.folded
	[[ $(find store/web -printf '%U %m\n' | sort -u) == $'4242 600\n4242 700' ]]
}

@test "a binary that only root can reach still parses uploads" {
	need_uid_0
	mkdir -m 700 private
	install -m 700 "$FLAMEAGENT" private
	start_server private/flameagent serve --dir store
	rm private/flameagent
	upload before.folded
}

@test "an empty store, and mistakes in a range, say so" {
	serve
	ask /api/timeline | jq -e '.columns == [] and .to - .from > 3599'
	answers 404 'error' /api/query.svg
	answers 400 "'noon' is not a time" '/api/query.svg?from=noon'
	answers 400 'earlier than' '/api/timeline?from=-1m&to=-2m'
	answers 404 'daemon --listen' /debug/pprof/profile
	answers 405 'only GET, POST' /api/profiles -X PUT
}

@test "bad settings are refused in one line" {
	echo 'two words' >token
	refuses 2 'not HOST:PORT' flameagent serve --dir store --listen nowhere
	refuses 1 'run-root: absent' flameagent serve --dir store --listen 127.0.0.1:0 --run-root absent
	refuses 1 'token is one line' flameagent serve --dir store --listen 127.0.0.1:0 --token-file token
	serve
	refuses 1 'already in use' flameagent serve --dir store --listen "127.0.0.1:$port"
}
