# Sample times: from every source, through --slice and query --exact. tests/browser has the heat map.
# shellcheck disable=SC2154 # common.bash sets $pid, and bats $stderr
load common
load daemon

setup_file() {
	build stall
}

# perf_text FUNCTION@SECONDS...
perf_text() {
	local each
	for each in "$@"; do
		printf 'app 7/7 %s: 1000000 cpu-clock:\n\t1 %s (/app)\n\t2 main (/app)\n\n' "${each#*@}" "${each%@*}"
	done
}

folded() {
	flameagent "$@" -q -o -
}

stalled() {
	awk '/rebuild_index/ { sum += $NF } END { print sum + 0 }'
}

# at MILLISECONDS_SINCE_1970
at() {
	printf '@%d.%03d' $(($1 / 1000)) $(($1 % 1000))
}

@test "a slice is cut to the millisecond, in every output, in diffs and after a trip through pprof" {
	perf_text a@100.000000 b@101.199900 c@101.200000 d@101.399900 e@101.400000 >in.txt
	flameagent convert in.txt -q -o in.pb.gz
	for file in in.txt in.pb.gz; do
		[[ $(folded convert $file --slice 1.2s..1.4s) == $'app;main;c 1\napp;main;d 1' ]]
	done
	[[ $(folded convert in.txt --slice ..1ms) == 'app;main;a 1' ]]
	[[ $(folded convert in.txt --slice 1400ms.. --reverse) == 'e;main;app 1' ]]

	flameagent convert in.txt -q --slice 1.2..1.4 --hide main --group-by tid -o cut.pb.gz -o cut.svg -o cut.dot -o cut.top.txt -o cut.heatmap.html
	[[ $(folded convert cut.pb.gz --slice 100ms..) == 'app-7;d 1' ]]
	[[ $(grep -l '2 samples · 200 ms' cut.svg cut.dot cut.top.txt cut.heatmap.html | wc -l) == 4 ]]

	perf_text a@5.000000 c@6.300000 c@6.310000 e@7.000000 >later.txt
	[[ $(folded diff in.txt later.txt --slice 1.2..1.4 --no-normalize) == $'app;main;c 1 2\napp;main;d 1 0' ]]
	run -0 folded diff --before in.txt --before in.txt --after later.txt --after later.txt --slice 1.2..1.4 --no-normalize
	[[ $output == $'app;main;c 2 4\napp;main;d 2 0' ]]
}

@test "a profile with no times, an empty slice and a bad one say so" {
	echo 'main;work 3' >in.folded
	perf_text a@1.000000 b@3.000000 >in.txt
	run -1 flameagent top in.folded --slice 1..2
	[[ $output == *'--slice: this profile has no sample times'* ]]
	run -1 flameagent convert in.folded -o in.heatmap.html
	[[ $output == *'no sample times'* && ! -e in.heatmap.html ]]
	run -1 flameagent top in.txt --slice 5..6
	[[ $output == *'--slice leaves no samples; the profile lasts 2.0 s'* ]]
	run -0 flameagent top in.txt in.folded --slice ..1
	[[ $output == *'--slice leaves out 3 of 5 samples, which have no time'* ]]
	for bad in 3 2..1 1..x; do
		run -2 flameagent top in.txt --slice $bad
	done
}

@test "every input that has times gives each sample one" {
	local file whole first second
	for file in "$DATA"/perf_data/{file,pipe}.data "$DATA"/text/node20{.cpuprofile,-trace.json} "$DATA"/cases/v8-move-reuse-cut.log; do
		folded convert "$file" >whole.folded
		folded convert "$file" --slice ..1h | cmp - whole.folded
		whole=$(total whole.folded)
		# The earliest power of two that parts the samples.
		for ms in 1 2 4 8 16 32 64 128 256 512 1024; do
			folded convert "$file" --slice "..${ms}ms" >first.folded 2>/dev/null && break
		done
		folded convert "$file" --slice "${ms}ms.." >second.folded
		first=$(total first.folded) second=$(total second.folded)
		((first > 0 && second > 0 && first + second == whole)) || fail "$file: $first + $second of $whole"
	done
}

@test "a .cpuprofile's deltas count from its start, and may be negative" {
	cat >in.cpuprofile <<-'END'
		{"nodes": [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2, 3]},
		{"id": 2, "callFrame": {"functionName": "a"}}, {"id": 3, "callFrame": {"functionName": "b"}}],
		"startTime": 7000000, "endTime": 8000000, "samples": [2, 3, 2, 3], "timeDeltas": [100000, 400000, -2000, 300000]}
	END
	[[ $(folded convert in.cpuprofile --slice 498ms..499ms) == 'a_[j] 1' ]]
	[[ $(folded convert in.cpuprofile --slice 499ms..) == 'b_[j] 2' ]]
}

@test "both engines time a stall, and go tool pprof still opens the file" {
	need_root
	need go
	for engine in bpf perf; do
		flameagent run -q --engine $engine -o out.pb.gz -- stall 1 60 400 5000 >when
		folded convert out.pb.gz >whole.folded
		folded convert out.pb.gz --slice 0.. | cmp - whole.folded
		(($(stalled <whole.folded) >= 20))
		(($(folded convert out.pb.gz --slice ..399ms | stalled) == 0))
		go tool pprof -top out.pb.gz | grep -q rebuild_index
	done
}

@test "a full log costs times, which are counted, and no sample" {
	need_root
	FLAMEAGENT_TEST_LIMITS=times=1 run -0 flameagent run --engine bpf -F 9000 -o out.pb.gz -- stall 0.3 100 0 5000
	[[ $output =~ \ 0\ lost,.*\ ([0-9,]+)\ samples\ kept\ without\ their\ time ]]
	lost=${BASH_REMATCH[1]}
	(($(folded convert out.pb.gz | stalled) >= 600))
	run -0 flameagent top out.pb.gz --slice 0..
	[[ $output == *"leaves out $lost of"* ]]

	flameagent run -q --no-times -o none.pb.gz -- stall 0.1 50 0 5000
	run -1 flameagent top none.pb.gz --slice 0..
}

@test "a slice takes its part of a wait" {
	need_root
	flameagent run -q --off-cpu -o out.pb.gz -- sleep 1.5
	folded convert out.pb.gz --slice 1s..1.2s >part.folded
	within "$(total part.folded)" 199000 201000
}

@test "query --exact cuts at fractions of a second, and a full store forgets times before minutes" {
	need_root
	background stall 600 100 2500 600000 >when
	target=$pid
	start_daemon --pid "$target" -F 499
	eventually test -s when
	more_intervals 3
	stop_daemon
	read -r began ended <when
	range=(--dir store --from "$(at $((began - 20)))" --to "$(at $((ended + 20)))")

	all=$(folded query --dir store | stalled)
	((all >= 25))
	(($(folded query "${range[@]}" --exact | stalled) == all))
	(($(folded query --dir store --exact --to "$(at $((began - 20)))" | stalled) == 0))
	(($(folded query --dir store --exact --from "$(at $((ended + 20)))" | stalled) == 0))
	folded query "${range[@]}" --exact --versus $((ended - began + 50))ms >diff.folded
	(($(stalled <diff.folded) == all))
	run -1 grep -E 'rebuild_index.* [1-9][0-9]* [0-9]+$' diff.folded

	files=(store/*/*.pb.gz)
	kill "$target"
	background stall 600 1 600000 600000
	start_daemon --pid "$pid" --max-size "$(cat "${files[@]}" | wc -c)" --retain 1d
	eventually grep -q 'lose their sample times' log
	stop_daemon
	[[ $(grep -m1 -E 'sample times|are aged' log) == *'sample times'* ]]
}

@test "samples keep their times in an interval that was cut late" {
	need_root
	background stall 600 30 0 1000 >when
	start_daemon --pid "$pid" -F 499 --interval 3s
	# Intervals begin at multiples of their length, also if the cut is up to a quarter late.
	kill -STOP "$daemon"
	sleep "$((3500 - $(date +%s%3N) % 3000))e-3"
	kill -CONT "$daemon"
	eventually has_logged 1
	next=$(($(wc -l <when) + 2))
	eventually awk "END { exit NR < $next }" when
	stop_daemon
	read -r began ended < <(sed -n "${next}p" when)
	(($(folded query --dir store --exact --from "$(at $((began - 20)))" --to "$(at $((ended + 20)))" | stalled) >= 4))
}
