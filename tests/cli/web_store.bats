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
	ask "/api/query.folded?$range" >all.folded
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
