#!/usr/bin/env bats
# A diff knows a function again, wherever it stands.
# shellcheck disable=SC2154 # bats sets $stderr

load common

# changes OPTION...: the rows of the diff's top list.
changes() {
	flameagent diff -q --format top -n 0 "$@" | tail -n +5
}

@test "a line added to a script shifts nothing, and the function that slowed comes first" {
	need node
	mkdir base pr
	cat >base/app.js <<-'END'
		const now = () => { const { user, system } = process.cpuUsage(); return user + system; };
		const jobs = [
			(end) => { while (now() < end) for (let i = 0; i < 2e5; i++) jobs.sum ^= i; },
			(end) => { while (now() < end) for (let i = 0; i < 2e5; i++) jobs.sum ^= i; },
			(end) => { while (now() < end) for (let i = 0; i < 2e5; i++) jobs.sum ^= i; },
		];
		jobs.forEach((job, n) => job(now() + process.argv[2 + n] * 1000));
	END
	{ echo '// new' && cat base/app.js; } >pr/app.js
	node --no-opt --cpu-prof --cpu-prof-name=base.cpuprofile base/app.js 100 100 100
	node --no-opt --cpu-prof --cpu-prof-name=pr.cpuprofile pr/app.js 100 900 100

	changes base.cpuprofile pr.cpuprofile >rows
	[[ $(head -n 1 rows) =~ ^\ +\+.*\(anonymous\)\ .*/pr/app.js:5: ]]
	[[ $(grep -cE '/pr/app.js:[456]:' rows) == 3 ]]
	run -1 grep -E '/base/app.js:[345]:' rows
	[[ $(changes base.cpuprofile pr.cpuprofile --match exact | grep -cE '/base/app.js:[345]:') == 3 ]]
}

@test "the same Python in two checkouts has not changed, in any view" {
	printf '%s\n' '<module> (/ci/base/app.py);work (/ci/base/lib/w.py) 300' '<module> (/ci/base/app.py) 400' >base.folded
	sed s/base/pr/g base.folded >pr.folded
	flameagent diff base.folded pr.folded --fail-over 1 -o x.folded -o x.svg
	[[ $(<x.folded) == $'<module> (/ci/pr/app.py) 400 400\n<module> (/ci/pr/app.py);work (/ci/pr/lib/w.py) 300 300' ]]
	run -1 grep -F base/ x.svg
	[[ $(changes base.folded pr.folded --root-at '^work \(/ci/pr/lib/w\.py\)$' --compare overall) == '(nothing changed)' ]]
	run -3 flameagent diff base.folded pr.folded --fail-over 1 --match exact
	[[ $output == *'grew by 57.14 points'* ]]
	refuses 2 'function, exact|function or exact' flameagent diff base.folded pr.folded --match name
}

@test "a range that spans two releases has one function" {
	echo 'f (/srv/releases/9/a.py) 100' >before.folded
	printf 'f (/srv/releases/%s/a.py) 50\n' 9 10 >after.folded
	[[ $(flameagent diff -q before.folded after.folded -o -) == 'f (/srv/releases/10/a.py) 100 100' ]]
}

@test "native code matches by line, file and module across checkouts" {
	need_root
	for side in base pr; do
		mkdir $side
		cp "$WORKLOADS/spin.h" $side
		{ [[ $side == base ]] || echo; cat "$WORKLOADS/split.c"; } >$side/split.c
		cc -D_GNU_SOURCE -O2 -g -pthread -o $side/split "$PWD/$side/split.c"
		flameagent run -q --lines -o $side.pb.gz $side/split calls 0.3
	done
	for option in --lines '--by file' '--by module'; do
		# shellcheck disable=SC2086 # two words
		flameagent diff -q base.pb.gz pr.pb.gz $option --sort total --format top -n 0 --compare count >rows
		awk '/\/base\// && $3 + 0 > 10 { exit 1 }' rows || fail "$option: $(cat rows)"
		# shellcheck disable=SC2086
		changes base.pb.gz pr.pb.gz $option --match exact | grep -q /base/
	done
}

@test "functions without symbols match only within one build" {
	need_root
	for name in first again other; do
		mkdir $name
		cc -D_GNU_SOURCE -O2 -s -pthread -Wl,--build-id=0x"$([[ $name == other ]] && echo bb || echo aa)"11223344556677 \
			-o $name/split "$WORKLOADS/split.c"
		flameagent run -q -o $name.pb.gz $name/split calls 0.2
	done
	flameagent diff -q first.pb.gz again.pb.gz --addresses -o same.folded -o same.svg
	grep -qE '\[split\+0x[0-9a-f]+\].* [1-9][0-9]* [1-9][0-9]*$' same.folded
	grep -qF '<title>[split+0x' same.svg
	for match in function exact; do
		flameagent diff -q first.pb.gz other.pb.gz --addresses --match $match -o builds.folded -o builds.svg
		grep -qE '\[split\].* [1-9][0-9]* [1-9][0-9]*$' builds.folded
		run -1 grep -F '[split+0x' builds.folded builds.svg
	done
	flameagent diff -q --before={first,other}.pb.gz --after=again.pb.gz --addresses -o mixed.folded
	run -1 grep -F '[split+0x' mixed.folded
}
