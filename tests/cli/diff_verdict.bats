#!/usr/bin/env bats
# --fail-slower, and several runs a side.
# shellcheck disable=SC2154 # bats sets $stderr

load common

export TZ=UTC

# profile FILE PARSE DRAW [RETRY]: parse and retry spend their time in functions that draw uses too.
profile() {
	printf '%s\n' "_start;main;serve;parse;lex $(($2 * 6 / 10))" "_start;main;serve;parse;copy $(($2 - $2 * 6 / 10))" \
		"_start;main;serve;draw $(($3 / 2))" "_start;main;serve;draw;send;copy $(($3 - $3 / 2))" \
		"_start;main;serve;retry;send;copy ${4:-0}" >"$1"
}

# runs NAME PARSE DRAW RETRY PERCENT...: NAME1 and on, each on a machine that takes so long.
runs() {
	local percent number=0
	for percent in "${@:5}"; do
		profile "$1$((++number))" $(($2 * percent / 100)) $(($3 * percent / 100)) $(($4 * percent / 100))
	done
}

gate() {
	flameagent diff --before=a{1..5} --after=b{1..5} -o x.svg "$@"
}

@test "doubled work fails, though no share changed" {
	profile a 2000 8000 && profile b 4000 16000
	flameagent diff a b --fail-over 1
	run -3 flameagent diff a b --fail-slower 5 -o x.svg
	[[ ${lines[-1]} == *'total cost grew by 100.0%'*'the rise is in serve as a whole'* && -s x.svg ]]
	run -3 flameagent a b --fail-slower 99.9%
	flameagent diff a b --fail-slower 100
	flameagent diff a b --fail-slower 150
}

@test "doubled work fails under overall too, if no filter picks a part" {
	profile a 2000 8000 && profile b 4000 16000
	run -3 flameagent diff a b --fail-slower 5 --compare overall -o x.svg
	[[ ${lines[-1]} == *'total cost grew by 100.0%'* ]]
}

@test "a pure improvement passes, though a share grew" {
	profile a 2000 8000 && profile b 2000 4000
	run -3 flameagent diff a b --fail-over 2 --fail-slower 2
	run -0 flameagent diff a b --fail-slower 2
	[[ ${lines[-1]} == *'--fail-slower 2 passed: the total cost fell by 40.0%'* ]]
}

@test "it names the outermost function that explains the rise" {
	runs a 2000 8000 0 100 101 99 100 100
	runs b 2000 8000 500 100 101 99 101 99
	run -3 gate --fail-slower 3
	[[ ${lines[-1]} == *'grew by 5.0% (noise: ±1.3%, from 5 and 5 runs); 100% of the rise is in retry, which is new, and 100% in copy under it' ]]
	runs b 3000 8000 0 100 101 99 101 99
	run -3 gate --fail-slower 3 --icicle --compare count
	[[ ${lines[-1]} == *'100% of the rise is in parse, which grew by 50%, and 60% in lex under it' ]]
}

@test "a function with many callers is named, and one that was only renamed is not" {
	printf 'main;%s;hash 1000\n' a b c d >before && echo 'main;old 30000' >>before
	printf 'main;%s;hash 2000\n' a b c d >after && echo 'main;new 30000' >>after
	run -3 flameagent diff before after --fail-slower 5
	[[ ${lines[-1]} == *'100% of the rise is in hash, which grew by 100%' ]]
}

@test "noise comes from the spread of the runs" {
	runs a 20000 80000 0 100 90 112 95 103
	runs b 20000 80000 0 118 96 110 92 124
	run -3 flameagent diff a1 b1 --fail-slower 5
	run -0 gate --fail-slower 5
	[[ ${lines[-1]} == *'warning: --fail-slower 5 passed only for the noise: the total cost grew by 8.0% (noise: ±17.'* ]]

	# Steady runs show a change that one Poisson count could not.
	runs a 40 160 0 100 101 99 100 100
	runs b 60 160 0 100 101 99 100 100
	flameagent diff a1 b1 --fail-slower 5
	run -3 gate --fail-slower 5 --compare count -o x.top.txt
	grep -E '\+9\.[0-9]+  .* main$' x.top.txt
}

@test "shares that differ from run to run are noise in every view" {
	for n in 1 2 3 4 5; do
		printf 'main;jit %s\nmain;rest %s\nmain;steady 1000\n' $((n * 1000)) $((9000 - n * 1000)) >a$n
		printf 'main;jit %s\nmain;rest %s\nmain;steady 1500\n' $((n * 1000 + 900)) $((7600 - n * 1000)) >b$n
	done
	run -3 flameagent diff a1 b1 --fail-over 6
	gate --fail-over 6 -o x.top.txt
	grep -E '\+9.00~ .* jit$' x.top.txt
	grep -E '\+5.00  .* steady$' x.top.txt
	grep -F '+9.00 points, within noise)' x.svg
	grep -F '+5.00 points)' x.svg
}

@test "sides may have unequal numbers of runs, each from a checkout of its own" {
	for n in 1 2 3; do echo "f (/tmp/work$n/x.py) $((99 + n))" >a$n; done
	echo 'f (/pr/x.py) 102' >b
	run -0 --separate-stderr flameagent diff --before=a{1..3} --after b --compare count --fail-slower 2 -o - -o x.top.txt
	[[ $output == 'f (/pr/x.py) 101 102' ]]
	grep -F 'before: 303 samples in 3 runs · after: 102 samples in 1 run · total +1.0% · counts per run' x.top.txt
	echo 'f (/pr/x.py) 120' >b
	run -3 flameagent --before=a{1..3} --after b --fail-slower 2
}

@test "filters choose the cost, and overall takes the machine's speed out" {
	runs a 2000 8000 0 100 130 80 120 90
	runs b 2400 8000 0 90 100 140 85 110
	gate --fail-slower 5 --focus parse
	run -3 gate --fail-slower 5 --focus parse --compare overall
	[[ ${lines[-1]} == *'the overall share grew by 15.4%'* ]]
	runs b 2000 8000 500 100 100 100 100 100
	run -3 gate --fail-slower 5 --focus retry
	[[ ${lines[-1]} == *'grew from nothing'* ]]
}

@test "the store's cost is per second" {
	profile a 2000 8000 && profile b 4000 8000
	fill() { "$(dirname "$FLAMEAGENT")/store_fill" store "$@"; }
	fill 2026-01-29T03:00 2 a && fill 2026-01-30T03:00 4 a && fill 2026-01-31T03:00 4 b
	flameagent query --dir store --from 2026-01-30T03:00 --to 03:04 --versus 1d --fail-slower 5
	run -3 flameagent query --dir store --from 2026-01-31T03:00 --to 03:04 --versus 2d --fail-slower 5
	[[ ${lines[-1]} == *'the cost per second grew by 20.0%'*' is in parse,'* ]]
}

@test "mistakes are refused" {
	profile a 20 80 && cp a b
	refuses 2 'go together' flameagent diff --before a --before b
	refuses 2 "unexpected 'b'" flameagent diff --before a b --after b
	refuses 2 'only once' flameagent diff --before - --after -
	refuses 2 'not a number' flameagent diff a b --fail-slower -1
	refuses 2 '--fail-slower needs two files' flameagent a --fail-slower 5
	refuses 2 '--fail-slower needs --versus' flameagent query --fail-slower 5
	refuses 1 'missing' flameagent diff --before a --before missing --after b
	refuses 1 'how long it lasted' flameagent diff --before={a,b} --after b --compare rate
	refuses 1 'b is an input' flameagent diff --before={a,b} --after a --format folded -o b
	cmp a b
}

# shellcheck disable=SC2016 # for make and sed to read
@test "the manual's CI recipe fails a branch that does more work" {
	need_root
	need git
	git init -q -b main upstream
	cp "$WORKLOADS"/{split.c,spin.h} upstream
	printf '%s\n' 'benchmark: split' '	printf "#!/bin/sh\nexec $(CURDIR)/split calls 0.1\n" >$@ && chmod +x $@' \
		'split: CFLAGS = -O2 -D_GNU_SOURCE -pthread' >upstream/Makefile
	git -C upstream add .
	git -C upstream -c user.name=test -c user.email=test@localhost commit -qm Start
	git clone -q upstream job && cd job
	sed -i 's/PART(ten, 0.1)/PART(ten, 2.1)/' split.c
	sed -n '/^```sh/,/^```$/ { /^```/d; s/sudo //; p }' "$ROOT/docs/diffs.md" >recipe.sh

	run -3 env -u MAKEFLAGS sh -e recipe.sh
	[[ ${lines[-1]} == *'from 5 and 5 runs'*'the rise is in '*ten* && -s change.svg ]]
	sed -n 5p change.top.txt | grep -E '^ +\+.* ten$'
}

@test "what thinning moved is noise, but a total is as sure as before" {
	seq 400 | sed 's/.*/main;f& 50/' >whole
	sed 's/50$/55/' whole >grown
	FLAMEAGENT_TEST_LIMITS=summary-stacks=8 "$(dirname "$FLAMEAGENT")/store_fill" store 2026-01-31T03:00 1 whole
	cp store/*/*.summary thin
	(($(flameagent convert -q thin -o - | wc -l) <= 9))
	for by in share count; do
		flameagent diff whole thin --compare "$by" -o x.top.txt
		[[ $(grep -cE '^ *\+[0-9.]+~ .* f[0-9]+$' x.top.txt) -gt 0 && $(grep -cE '^ *[+-][0-9.]+ .* f[0-9]+$' x.top.txt) == 0 ]]
	done
	flameagent diff whole thin --fail-over 1
	run -3 flameagent diff thin grown --fail-slower 5
}
