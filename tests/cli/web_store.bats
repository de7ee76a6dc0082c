# Ranges of a store that is large or aged, through the server.
# shellcheck disable=SC2154 # web.bash sets $server
load common
load web

fill() {
	seq -f 'main;f%g 1' 300 >wide.folded
	FLAMEAGENT_TEST_LIMITS=summary-stacks=8 "$(dirname "$FLAMEAGENT")/store_fill" "$@" wide.folded
}

@test "the timeline and a view say what resolution they have" {
	fill --max-size 64K store 2026-01-31T03:00Z 40
	serve
	range='from=2026-01-31T03:00Z&to=04:00Z'
	ask "/api/timeline?$range" | jq -e '.columns | first.resolution == 600 and first.covered == 600
		and (last | has("resolution") | not)'
	answers 200 '<svg' "/api/query.svg?$range"
	grep -q 'aged to steps of 10m' reply
	ask "/api/query.folded?$range" -D headers >all.folded
	grep -qi '^Flameagent-Warning: aged to steps of 10m, thinned below' headers
	(($(total all.folded) == 40 * 300))
}

@test "a range is merged by a child, whose warnings reach the client" {
	fill store 2026-01-31T03:00Z 3
	echo junk >store/2026-01-31/030100.pb.gz
	serve
	answers 200 'main;f1 2' '/api/query.folded?from=2026-01-31T03:00Z' -D headers
	grep -qi '^Flameagent-Warning: skipped store/2026-01-31/030100.pb.gz' headers
	run -1 grep skipped server.log
}

@test "reversed stacks that would pass the memory budget are thinned" {
	need_root
	awk 'BEGIN { for (i = 0; i < 200; i++) s = s "f" i ";"; for (i = 0; i < 5000; i++) print s "g" i, 1 }' >deep.folded
	"$(dirname "$FLAMEAGENT")/store_fill" store 2026-01-31T03:00Z 1 deep.folded
	background sleep 600
	start_server flameagent daemon --dir store --pid "$pid" --max-memory 64M --retain 36500d
	range='from=2026-01-31T03:00Z&to=04:00Z'
	answers 200 '<svg' "/api/query.svg?$range"
	grep -q '5,000 samples' reply
	run -1 grep thinned reply
	answers 200 '<svg' "/api/query.svg?$range&reverse"
	grep -q '5,000 samples.*thinned below' reply
}
