# An option that has no effect is named in one warning, and the command goes on.
# shellcheck disable=SC2154 # bats sets $stderr, and common.bash $pid
load common
load web

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	printf 'main;work 3\nmain;work;work 2\n' >a.folded
}

# warns TEXT COMMAND ARGUMENT...: it succeeds, with that one warning, or with none for "".
warns() {
	run -0 --separate-stderr flameagent "$2" -q "${@:3}"
	[[ $(other_messages) == "${1:+flameagent: warning: $1}" ]] || fail "${*:2}: $stderr"
}

@test "a view option is warned of exactly when it cannot change the output" {
	printf 'main;work 30\nmain;work;work 20\nmain;rest_[k] 1\nmain;rest 1\n' >a.folded
	for format in folded svg pprof dot top; do
		flameagent convert -q a.folded --format $format -o plain
		for option in --inverted --icicle --reverse --title=T --subtitle=S --width=300 --height=9 \
			--minwidth=50 --fontsize=9 --fonttype=serif --countname=ticks --colors=hot --theme=dark \
			--no-script --node-drop=50 --edge-drop=50 --rows=1 --sort=total --no-annotate \
			--fold-recursion; do
			flameagent convert -q a.folded --format $format -o changed $option 2>log
			if cmp -s plain changed; then
				grep -q "warning: ${option%=*} has no effect" log || fail "$format $option: silent"
			else
				[[ ! -s log ]] || fail "$format $option: $(<log)"
			fi
		done
	done
}

@test "one warning names each option once, and any output can give it an effect" {
	warns '--width, --height have no effect without a flame graph; --rows has no effect without a top list' \
		convert a.folded -o - --width 300 -n 2 --height 9 --width 400
	[[ $output == "$(<a.folded)" ]]
	warns '' convert a.folded -o b.svg -o b.top.txt --width 300 -n 2
	warns '' top a.folded --root-at work --reverse
	warns '--format has no effect on several outputs whose names all tell their format' \
		convert a.folded -o b.svg -o b.folded --format top
}

@test "diff options need a diff" {
	warns '--negate has no effect without a diff' a.folded --negate
	warns '--colors has no effect in a diff' diff a.folded a.folded --negate --colors hot --fail-over 1
}

@test "reading options need an input that they apply to" {
	local unless='has no effect unless an input is'
	warns "--symfs $unless source-mapped, or has addresses, as a perf.data does" top a.folded --symfs .
	warns "--source-maps $unless a .cpuprofile, a trace or a V8 log" top a.folded --source-maps
	warns "--kallsyms $unless a perf.data" top - --kallsyms a.folded < <(gzip <a.folded)
	warns "--weight $unless perf's, JFR, pprof or speedscope's" top a.folded --weight samples
	flameagent convert -q a.folded -o a.pb.gz
	warns '' top a.folded a.pb.gz --weight samples
}

@test "a query warns of what --list and stored names leave unused" {
	warns '--focus, --title have no effect with --list' \
		query --dir "$DATA/store/v1" --list --focus X --title T
	warns '--no-normalize has no effect without a diff; --raw-names has no effect on stored profiles, which are named already' \
		query --dir "$DATA/store/v1" --from @1 -o - --raw-names --no-normalize
}

@test "captures and the daemon warn before they start" {
	need_root
	run -0 flameagent run -q -o out.folded --title T true
	[[ ${lines[0]} == *'--title has no effect without a flame graph or a call graph' ]]
	background sleep 60
	warns '--node-drop has no effect without a call graph; --max-upload has no effect without --listen; --push-format has no effect without --push' \
		daemon --dir store --pid "$pid" -d 100ms --width 300 --node-drop 5 --max-upload 1M --push-format pyroscope
}

@test "the web warns in a header, and of an upload in its entry" {
	need curl jq
	serve
	id=$(upload a.folded weight=samples)
	[[ $(jq -r .warnings reply) == '--weight has no effect'* ]]
	answers 200 'main;work 3' "/api/profiles/$id.folded?width=300" -D headers
	grep -q '^Flameagent-Warning: --width has no effect without a flame graph' headers
	answers 200 '<svg' "/api/diff.svg?before=$id&after=$id&width=300&fail-over=1" -D headers
	grep -q '^Flameagent-Warning: --fail-over has no effect on the web.$' headers
}
