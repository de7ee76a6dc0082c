# Reading packs. Those that gather writes are read back in gather.bats.
# shellcheck disable=SC2154 # bats and the helpers set variables
load common

# viz FILE LEAF: a sample as `perf script -F ip,sym` prints it, twice.
viz() {
	mkdir -p "$(dirname "$1")"
	printf '\n\t    11d6 %s\n\t    1322 main\n\n' "$2" "$2" >"$1"
}

zip_up() {
	python3 -m zipfile -c "$@"
}

@test "obdiag's zip and tar.gz give flame.viz, under the host's name" {
	viz perf_10.0.0.1_20240102030405/sample.viz by_cycles
	viz perf_10.0.0.1_20240102030405/flame.viz by_time
	head -c 300000 /dev/urandom >perf_10.0.0.1_20240102030405/flame.data
	zip_up pack.zip perf_*
	tar czf pack.tar.gz perf_*/sample.viz perf_*/flame.*
	tar cf pack.tar --format=posix ./perf_*
	for pack in pack.*; do
		[[ $(flameagent convert -q "$pack" -o -) == 'main;by_time 2' ]]
		[[ $(flameagent convert -q - --group-by host -o - <"$pack") == '10.0.0.1;main;by_time 2' ]]
	done
}

@test "several hosts in one archive are added up" {
	viz all/perf_a_1/flame.viz work
	viz all/perf_b_1/flame.viz work
	tar czf all.tgz all
	[[ $(flameagent convert -q all.tgz -o -) == 'main;work 4' ]]
	[[ $(flameagent convert -q all.tgz --where host=b -o -) == 'main;work 2' ]]
}

@test "an empty flame.viz is reported, and sample.viz stands in" {
	touch flame.viz
	zip_up failed.zip flame.viz
	refuses 1 'failed.zip: its flame.viz is empty' flameagent convert failed.zip
	viz sample.viz by_cycles
	zip_up half.zip flame.viz sample.viz
	run -0 --separate-stderr flameagent convert half.zip -o -
	[[ $output == 'main;by_cycles 2' && $stderr == *"flame.viz in it is empty"* ]]
}

@test "an archive without a profile, or damaged before it, is refused" {
	echo hello >notes.txt
	zip_up other.zip notes.txt
	refuses 1 'other.zip: an archive with no profile.pb.gz or flame.viz' flameagent convert other.zip
	viz flame.viz work
	zip_up whole.zip flame.viz
	head -c 50 whole.zip >cut.zip
	refuses 1 'cut.zip: the archive is damaged' flameagent convert cut.zip
}

@test "an archive that is cut after its profile gives it, with a warning" {
	viz flame.viz work
	head -c 100000 /dev/urandom >flame.data
	zip_up whole.zip flame.viz flame.data
	head -c 50000 whole.zip >cut.zip
	run -0 --separate-stderr flameagent convert cut.zip -o -
	[[ $output == 'main;work 2' && $stderr == *"cut.zip: the archive is damaged"* ]]
}

@test "many hosts' files add up, in any mix of formats, and the first bad one is named" {
	for i in {10..39}; do
		echo "main;host$i $i" | tee -a wanted >"$i.folded"
		((i % 7 == 0)) || { flameagent convert -q "$i.folded" -o "$i.pb.gz" && rm "$i.folded"; }
	done
	flameagent convert -q ./[0-9]* -o - | diff - wanted
	truncate -s 0 22.pb.gz 23.pb.gz
	refuses 1 '22.pb.gz: the input is empty' flameagent convert ./[0-9]* -o -
}
