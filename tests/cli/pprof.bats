#!/usr/bin/env bats
# shellcheck disable=SC2154

load common

PROTO=$DATA/pprof/profile.proto

# encode FILE: writes the profile that standard input gives in protobuf's text format.
encode() {
	need protoc
	protoc --proto_path="$DATA/pprof" --encode=Profile "$PROTO" >"$1"
}

TABLES='
string_table: ["", "objects", "count", "space", "bytes", "main", "_ZN3app4workEv", "/bin/app", "size"]
sample_type: [{type: 1 unit: 2}, {type: 3 unit: 4}]
mapping {id: 900 filename: 7}
function: [{id: 70 name: 5}, {id: 1 system_name: 6}]
location: [{id: 5000000000 line: [{function_id: 1}, {function_id: 70}]}, {id: 2 mapping_id: 900}]'

@test "go tool pprof sees our stacks, inlines, labels and CPU time" {
	need go
	cp "$DATA/store/v1/2026-12-25/111958.pb.gz" stored.pb.gz
	flameagent convert stored.pb.gz -o stored.folded
	run -0 go tool pprof -raw stored.pb.gz
	[[ $output == *'PeriodType: cpu nanoseconds'* && $output == *'process:['* ]]
	[[ $output == *'samples/count cpu/nanoseconds[dflt] off_cpu/microseconds'* ]]
	run -0 go tool pprof -top -sample_index=samples stored.pb.gz
	[[ $output == *" of $(total stored.folded) total"* && $output != *flameagent:* ]]

	printf 'main;outer;inner_[i];read_[k] 3\nmain;outer 2\n' >in.folded
	flameagent convert in.folded -o out.pb.gz
	run -0 go tool pprof -top out.pb.gz
	[[ $output =~ 3\ +60.00%\ +inner\ \(inline\) && $output =~ 5\ +100%\ +outer ]]
}

@test "frame kinds survive a trip through go tool pprof" {
	need go
	printf 'main;hot_[j];inner_[i];read_[k] 3\n[truncated];deep 2\n' | LC_ALL=C sort >in.folded
	flameagent convert in.folded -o ours.pb.gz
	go tool pprof -proto -output theirs.pb.gz ours.pb.gz
	flameagent convert theirs.pb.gz -o - | diff - in.folded
}

@test "a foreign file gives inlined, demangled and unnamed frames, and numeric labels" {
	encode heap.pb <<<"$TABLES"'
		sample {location_id: [2, 5000000000] value: [3, 4096] label {key: 8 num: 64}}'
	run -0 --separate-stderr flameagent convert heap.pb --group-by size -o -
	[[ $output == '64;main;app::work_[i];[app] 4096' && $stderr == *'4,096 bytes'* ]]
}

@test "the default sample type is taken, unless another is asked for" {
	encode heap.pb <<<"$TABLES default_sample_type: 1 sample {location_id: 2 value: [3, 4096]}"
	[[ $(flameagent convert heap.pb -o -) == '[app] 3' ]]
	[[ $(flameagent convert heap.pb -e space -o -) == '[app] 4096' ]]
	refuses 1 "heap.pb: .*'cpu', only objects, space" flameagent convert heap.pb -e cpu -o -
}

@test "negative values are skipped and counted" {
	encode diff.pb <<<"$TABLES sample: [{location_id: 2 value: [1, -5]}, {location_id: 2 value: [1, 7]}]"
	run -0 --separate-stderr flameagent convert diff.pb -o -
	[[ $output == '[app] 7' && $stderr == *'skipped 1 sample with a negative value'* ]]
}

@test "every id is checked" {
	local fault
	for fault in \
		'sample {location_id: 907 value: [1, 1]}|sample 1: location 907 is not defined' \
		'sample {value: 1}|sample 1: it has 1 value, not 2' \
		'sample {value: [1, 1] label {key: 99}}|string is not defined' \
		'location {id: 3 mapping_id: 4}|location 3: mapping 4 is not defined' \
		'location {id: 3 line {function_id: 4}}|function 4 is not defined' \
		'location {id: 2}|offset [0-9]+: location 2 is defined twice' \
		'function {id: 3 name: 99}|string 99 is not defined' \
		'mapping {filename: 7}|a mapping has no id'; do
		encode bad.pb <<<"$TABLES ${fault%|*}"
		refuses 1 "bad.pb: .*${fault#*|}" flameagent convert bad.pb -o -
	done
}

@test "a file of ours that is cut short gives what it holds" {
	printf 'main;a 1\nmain;b 2\nmain;c 4\n' | flameagent convert - -o whole.pb.gz
	gunzip <whole.pb.gz | head -c -2 >cut.pb
	run -0 --separate-stderr flameagent convert cut.pb -o -
	[[ ${#lines[@]} == 2 && $stderr == *'cut.pb: the file is cut short'* ]]
	head -c 30 cut.pb >stub.pb
	refuses 1 'stub.pb: offset [0-9]+: the file is cut short' flameagent convert stub.pb -o -
}

@test "a decompression bomb is refused at the limit" {
	need zstd
	printf 'main 1\n' | flameagent convert - -o small.pb.gz
	head -c 64M /dev/zero | tr '\0' H | zstd -q >padding.zst
	{
		gunzip <small.pb.gz | zstd -q
		for _ in {1..100}; do cat padding.zst; done
	} >bomb.zst
	refuses 1 'bomb.zst: .*limit' flameagent convert bomb.zst -o -
}
