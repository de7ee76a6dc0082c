load common

export TZ=UTC

# fill START COUNT FILE...: one-minute intervals in ./store
fill() {
	"$(dirname "$FLAMEAGENT")/store_fill" store "$@"
}

# Two days with 12 minutes each from 03:05 on. On the second, `slow` has grown.
two_days() {
	printf 'main;fast 900\nmain;slow 100\n' >before.folded
	printf 'main;fast 500\nmain;slow 500\n' >after.folded
	fill 2026-01-30T03:05 12 before.folded
	fill 2026-01-31T03:05 12 after.folded
}

query() {
	flameagent query --dir store "$@"
}

@test "a range holds the intervals that overlap it" {
	two_days
	query --from 2026-01-31T03:10 --to 03:12 -o exact.folded
	(($(total exact.folded) == 2000))
	query --from 2026-01-31T03:09:59 --to 03:12:01 -o wider.folded
	(($(total wider.folded) == 4000))
	query --from 2026-01-31T03:10:30 --to 03:10:30 -o moment.folded
	(($(total moment.folded) == 1000))
	TZ=XXX-2 query --from 2026-01-30T05:16 --to 2026-01-31T03:06Z -o zones.folded
	(($(total zones.folded slow) == 600))
}

@test "with no options it draws the last hour" {
	echo 'main 1' >one.folded
	fill -90m 90 one.folded
	run -0 query
	[[ $output =~ \ 6[01]\ samples ]]
	grep -q '<svg' query-*.svg
}

@test "a range goes into every view" {
	need dot
	two_days
	query --from 2026-01-30 -o a.svg -o a.folded -o a.pb.gz -o a.dot -o a.callgraph.svg -o a.top.txt
	flameagent convert a.pb.gz -o - | diff - a.folded
	(($(total a.folded) == 24000))
	[[ $(grep -l slow a.svg a.dot a.callgraph.svg a.top.txt | wc -l) == 4 ]]
	[[ $(query --from 2026-01-30 --focus slow --reverse -o -) == 'slow;main 7200' ]]
}

@test "--versus compares with the same range earlier" {
	two_days
	run -0 --separate-stderr query --from 2026-01-31T03:10 --to 03:11 --versus 1d -o -
	[[ $output == $'main;fast 900 500\nmain;slow 100 500' ]]
	run -3 query --from 2026-01-31T03:10 --to 03:11 --versus 1d --fail-over 5 -o diff.svg
	refuses 1 '--versus: store holds nothing from 2026-01-29 03:10' \
		query --from 2026-01-31T03:10 --to 03:11 --versus 2d -o -
}

@test "--list shows what is stored" {
	two_days
	run -0 --separate-stderr query --list
	[[ ${#lines[@]} == 25 && ${lines[1]} =~ ^2026-01-30\ 03:05:00\ +60.0\ +1000\  ]]
	run -0 --separate-stderr query --list --from 2026-01-31T03:15
	((${#lines[@]} == 3))
}

@test "an aged range says what resolution it has" {
	seq -f 'main;f%g 1' 300 >wide.folded
	FLAMEAGENT_TEST_LIMITS=summary-stacks=8 "$(dirname "$FLAMEAGENT")/store_fill" --max-size 64K \
		store 2026-01-31T03:00 40 wide.folded
	run -0 --separate-stderr query --list
	[[ ${lines[0]} == *'BYTES RESOLUTION' && ${lines[-1]} == *' full' ]]
	[[ ${lines[1]} =~ ^2026-01-31\ 03:00:00\ +600.0\ +3000\ +[0-9]+\ +10m$ ]]
	run -0 query --from 2026-01-31T03:04 --to 03:05 -o aged.folded -o aged.svg -o aged.pb.gz
	[[ $output == *'3,000 samples in 10 min'*'aged to steps of 10m, thinned below 94 samples'* ]]
	grep -q 'aged to steps of 10m' aged.svg
	run -0 flameagent top aged.pb.gz
	[[ $output == *'thinned below 94 samples'* ]]
	run -0 query --from 2026-01-31T03:00 --group-by pid -o pids.folded
	[[ $output == *'warning: that range has aged intervals, whose samples have no pid'* ]]
	run -0 query --from 2026-01-31T03:39 -o new.folded
	[[ $output != *aged* && $output != *thinned* && $(wc -l <new.folded) == 300 ]]
}

@test "a graph of much data is drawn from summaries, and text from all that is stored" {
	awk 'BEGIN { srand(1); for (i = 0; i < 30000; i++) printf "main;%x%x%x 1\n", i, 2^31 * rand(), 2^31 * rand() }' >wide.folded
	fill 2026-01-31T03:01 8 wide.folded
	run -0 query --from 2026-01-31 -o a.svg
	[[ $output == *'240,000 samples'*'thinned below 8 samples'* ]]
	run -0 query --from 2026-01-31 --detail all -o a.svg
	[[ $output != *thinned* ]]
	run -0 query --from 2026-01-31 --to 03:10 --versus 1s --fail-slower 5 -o a.svg
	[[ $output != *thinned* && $output == *'--fail-slower 5 passed'* ]]
	query --from 2026-01-31 -o all.folded
	query --from 2026-01-31 --detail summary -o some.folded
	(($(wc -l <all.folded) == 30000 && $(wc -l <some.folded) < 25000 && $(total some.folded) == 240000))
}

@test "a damaged file is skipped with a warning" {
	two_days
	truncate -s -9 store/2026-01-31/030600.pb.gz
	echo junk >store/2026-01-31/030700.pb.gz
	mkfifo store/2026-01-31/030701.pb.gz
	truncate -s 50 store/2026-01-30/*.rollup
	run -0 query --from 2026-01-30 -o all.folded
	[[ $output == *'warning: skipped store/2026-01-31/030600.pb.gz'*030700*030701*'3 skipped'* ]]
	(($(total all.folded) == 22000))
	run -0 query --list
	[[ $output == *'skipped store/2026-01-31/030700.pb.gz'*'22 intervals'* ]]
}

@test "a store of version 1 opens" {
	query() {
		flameagent query --dir "$DATA/store/v1" --from @1 --to 2100-01-01 "$@"
	}
	query -o - | diff - "$DATA/store/v1.cpu.folded"
	query --off-cpu -o - | diff - "$DATA/store/v1.off-cpu.folded"
	query --where process=dd --group-by pid,host -o dd.folded
	(($(total dd.folded '^dd-[0-9]+;example;') == $(total "$DATA/store/v1.cpu.folded" '^dd;')))
	query --list | diff - "$DATA/store/v1.list"
}

@test "a list that cannot be written is a failure" {
	refuses 1 'cannot write to standard output' \
		sh -c "flameagent query -q --list --dir '$DATA/store/v1' >/dev/full"
}

@test "an output never replaces an interval" {
	two_days
	cp store/2026-01-31/030600.pb.gz kept
	run -1 query --from 2026-01-30 -o store/2026-01-30/../2026-01-31/030600.pb.gz
	[[ $output == *'030600.pb.gz is an input'* ]]
	cmp kept store/2026-01-31/030600.pb.gz
}

@test "a newer store is refused" {
	two_days
	echo 'flameagent store 3' >store/FORMAT
	refuses 1 'version 3, newer than our 2; upgrade' query --from 2026-01-30 -o -
	refuses 1 'version 3, newer than our 2; upgrade' query --list
}

@test "a query that finds nothing says why, and writes nothing" {
	refuses 1 'store holds no profiles' query
	two_days
	refuses 1 'holds nothing from .*first interval began 2026-01-30 03:05:00' query --to 2026-01-29
	refuses 1 'no off-CPU time.*--off-cpu' query --from 2026-01-30 --off-cpu
	refuses 1 'process' query --from 2026-01-30 --where process=none
	refuses 2 "--from: 'teatime' is not a time" query --from teatime
	refuses 2 'is after --to' query --from -1h --to -2h
	refuses 2 '--list takes no' query --list --versus 1d
	[[ -z $(find . -name 'query-*') ]]
}

@test "a large interval's SVG is drawn from its summary, and its folded stacks are whole or absent" {
	seq -f 'main;a_function_with_a_long_name_%g 1' 3000 >wide.folded
	derive() {
		FLAMEAGENT_TEST_LIMITS=summary-stacks=8 "$(dirname "$FLAMEAGENT")/store_fill" --derive \
			--max-size "$1" "$1" 2026-01-31T03:00 1 wide.folded
	}
	derive 480K
	grep -q '3,000 samples.*thinned below 375 samples' 480K/latest.svg
	sort wide.folded | diff - <(sort 480K/latest.folded)
	run -0 derive 400K
	[[ $output == *'no .folded file: it would be larger than 100.0 KiB'* && ! -e 400K/latest.folded ]]
}
