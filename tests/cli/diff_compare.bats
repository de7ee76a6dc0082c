#!/usr/bin/env bats
# --compare, and what a diff says of its total.
# shellcheck disable=SC2154 # bats sets $stderr

load common
load web

export TZ=UTC

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	printf '%s\n' 'api;parse 900' 'api;log 100' 'db;scan 3000' >a.folded
	printf '%s\n' 'api;parse 4600' 'api;log 400' 'db;scan 3000' >b.folded
}

# fill START COUNT FILE: one-minute intervals in ./store
fill() {
	"$(dirname "$FLAMEAGENT")/store_fill" store "$@"
}

# scaled OPTION...: BEFORE's column.
scaled() {
	flameagent diff -q a.folded b.folded -o - "$@" | cut -d' ' -f2 | xargs
}

@test "each --compare scales BEFORE in its own way" {
	[[ $(scaled --focus api) == '500 4500' && $(scaled --focus api --compare share) == '500 4500' ]]
	[[ $(scaled --focus api --compare overall) == '200 1800' ]]
	[[ $(scaled --focus api --compare count) == '100 900' && $(scaled --focus api --no-normalize) == '100 900' ]]
	refuses 1 'the profile before does not say how long' flameagent diff a.folded b.folded --compare rate
	refuses 2 'share, overall, count' flameagent diff a.folded b.folded --compare cost
}

@test "under overall a function keeps its change when it is picked" {
	row='\+35.00 +\+35.00 +22.50% +900 +57.50% +4600 +parse'
	flameagent diff a.folded b.folded --format top | grep -E "$row"
	flameagent diff a.folded b.folded --format top --root-at parse --compare overall | grep -E "$row"
	flameagent diff a.folded b.folded --root-at parse --compare overall -o x.svg
	grep -qF 'parse (before 900, 22.50%; after 4,600 samples, 57.50%; +35.00 points)' x.svg
}

@test "a diff states its total's change, and hints only where shares hide it" {
	run -0 flameagent diff a.folded b.folded -o x.svg
	[[ $output == *'; total +100.0%; wrote x.svg' ]]
	grep -qF 'total +100.0% · shares are compared' x.svg

	run -0 flameagent diff a.folded b.folded --focus api -o x.svg
	[[ $output == *'total +400.0%: shares hide that, and --compare overall shows it;'* ]]
	grep -qF -- '--compare overall shows it' x.svg

	awk '{ print $1, 2 * $2 }' a.folded >twice.folded
	run -0 flameagent diff a.folded twice.folded --reverse -o x.svg
	[[ $output == *'--compare count shows it'* ]]
	run -0 --separate-stderr flameagent diff a.folded twice.folded --compare count --format top
	[[ ${lines[0]} == *'total +100.0% · counts are compared' && $stderr == *'total +100.0%' ]]

	echo 'f 4' >few.folded && echo 'f 8' >more.folded
	run -0 flameagent diff few.folded more.folded -o x.svg
	[[ $output == *'total +100.0%; wrote'* ]]
}

@test "a top list's heading is as released, unless --compare is given" {
	run -0 --separate-stderr flameagent diff a.folded b.folded --format top
	[[ ${lines[0]} == 'before: 4,000 samples · after: 8,000 samples · shares are compared' ]]
}

@test "rates leave what is steady unchanged, whatever the ranges' lengths and holes" {
	fill 2026-01-30T03:00 2 a.folded
	fill 2026-01-30T03:08 1 a.folded
	fill 2026-01-31T03:00 10 b.folded
	range=(--dir store --from 2026-01-31T03:00 --to 03:10 --versus 1d)
	run -0 --separate-stderr flameagent query "${range[@]}" --compare rate -o -
	[[ $output == $'api;log 1000 4000\napi;parse 9000 46000\ndb;scan 30000 30000' ]]
	[[ $stderr == *'total +100.0% per second' ]]
	run -0 flameagent query "${range[@]}" --focus api -o x.svg
	[[ $output == *'--compare rate shows it'* ]]

	serve
	query='from=2026-01-31T03:00&to=2026-01-31T03:10&versus=1d'
	ask "/api/query.top.json?$query&compare=rate" | jq -e '.compare == "rate" and
		.total_change.rate == 100 and all(.rows[]; .name != "scan")'
	ask "/api/query.top.json?$query&focus=api" | jq -e '.total_change.hint == "rate"'
}

# samples COUNT [SECONDS]: perf's text for samples of 10 ms each, over a second.
samples() {
	awk -v n="$1" -v seconds="${2:-1}" 'BEGIN { for (i = 0; i < n; i++)
		printf "api 12 %f: 10000000 cpu-clock:\n\t1234 parse (/bin/api)\n\n", 5 + seconds * i / (n - 1) }'
}

@test "the hint tells more work from a busier service, and both from a busier machine" {
	samples 500 10 >first.txt
	samples 1000 20 >longer.txt && samples 1000 10 >busier.txt && samples 500 14 >delayed.txt
	run -0 flameagent diff first.txt longer.txt
	[[ $output == *'total +100.0% (+0.0% per second): shares hide that, and --compare count shows it'* ]]
	run -0 flameagent diff first.txt busier.txt
	[[ $output == *'total +100.0%: shares hide that, and --compare rate shows it'* ]]
	run -0 flameagent diff first.txt delayed.txt
	[[ $output == *'total +0.0% (-28.6% per second); wrote'* ]]
}

@test "a rate of CPU time is given in cores" {
	samples 18 >calm.txt && samples 76 >busy.txt
	run -0 flameagent diff calm.txt busy.txt --compare rate -o x.svg
	[[ $output == *'total +322.2% per second, from 0.18 to 0.76 cores; wrote'* ]]
}

@test "the web's diff takes compare and match" {
	serve
	pair="before=$(upload a.folded)&after=$(upload b.folded)&focus=api"
	ask "/api/diff.top.json?$pair" | jq -e '.compare == "share" and
		.total_change == {text: "total +400.0%", overall: 150, count: 400, hint: "overall"}'
	ask "/api/diff.top.json?$pair&compare=overall" | jq -e '.whole == 8000 and .rows[0].self.change == 35'

	echo 'f (base/x.py) 5' >base.folded && echo 'f (pr/x.py) 5' >pr.folded
	moved="before=$(upload base.folded)&after=$(upload pr.folded)"
	[[ $(ask "/api/diff.folded?$moved") == 'f (pr/x.py) 5 5' ]]
	[[ $(ask "/api/diff.folded?$moved&match=exact") == $'f (base/x.py) 5 0\nf (pr/x.py) 0 5' ]]
	answers 400 'how long it lasted' "/api/diff.svg?$pair&compare=rate"
}

@test "a file with no samples adds its duration to a sum, wherever it stands" {
	echo 'api 0' >idle.folded
	fill 2026-01-30T03:00 3 idle.folded a.folded idle.folded
	fill 2026-01-31T03:00 1 a.folded
	flameagent convert -q idle.folded store/2026-01-30/*.pb.gz idle.folded -o sum.pb.gz
	[[ $(flameagent diff -q store/2026-01-31/*.pb.gz sum.pb.gz --compare rate -o - | cut -d' ' -f2 | xargs) == '300 2700 9000' ]]
}
