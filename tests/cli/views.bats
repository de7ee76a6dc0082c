#!/usr/bin/env bats
# Flame graphs, diffs, top and call graphs, and the files that convert writes.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; scripts are quoted on purpose

load common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	printf '%s\n' 'main;parse;read_[k] 200' 'main;parse;lex 300' 'main;draw_[j] 400' 'main;old 100' >a.folded
	printf '%s\n' 'main;parse;read 400' 'main;parse;lex 1000' 'main;draw_[j] 590' 'main;new 10' >b.folded
}

# fill SVG NAME: the colour of the first box with that name.
fill() {
	sed -n "s|^<g><title>$2 (.* fill=\"#\([0-9a-f]*\)\".*|\1|p" "$1" | head -n 1
}

# warmth SVG NAME: its red less its blue.
warmth() {
	local color
	color=$(fill "$1" "$2")
	echo $((16#${color:0:2} - 16#${color:4:2}))
}

# top_of SVG NAME
top_of() {
	sed -n "s|^<g><title>$2 (.*<rect x=\"[0-9.]*\" y=\"\([0-9]*\)\".*|\1|p" "$1"
}

# perf_text THREAD COUNT FRAME...: samples as perf script prints them, leaf first.
perf_text() {
	local count
	for ((count = 0; count < $2; count++)); do
		printf '%s 12 1.000000: 1000 cpu-clock:\n' "$1"
		printf '\t1234 %s (/bin/app)\n' "${@:3}"
		echo
	done
}

@test "convert writes FILE.svg, and says so in one line" {
	mkdir elsewhere && mv a.folded elsewhere
	run -0 --separate-stderr flameagent convert elsewhere/a.folded
	[[ -z $output && $stderr == "flameagent: 1,000 samples, "*"; wrote a.folded.svg" ]]
	xmllint --noout a.folded.svg
}

@test "each ending picks its format, and several files are merged" {
	flameagent convert a.folded b.folded -o x.svg -o x.folded -o x.pb.gz -o x.dot -o x.top.txt -o x.callgraph.svg
	xmllint --noout x.svg x.callgraph.svg
	grep -qx 'main;parse;lex 1300' x.folded
	flameagent convert x.pb.gz -o - | cmp - x.folded
	grep -q '^digraph' x.dot
	grep -q 'class="edge"' x.callgraph.svg
	grep -qE '43.33% +1300 +43.33% +1300 +lex$' x.top.txt
}

@test "a bad output is refused before anything is written" {
	refuses 2 'x.png.*--format.*\.svg' flameagent convert a.folded -o x.svg -o x.png
	refuses 1 'a.folded is an input' flameagent convert a.folded -o x.svg -o ./a.folded
	refuses 1 'is an input' sh -c 'flameagent convert - -o a.folded <a.folded'
	refuses 1 'none/x.svg' flameagent convert a.folded -o x.svg -o none/x.svg
	refuses 2 'diff cannot be written as pprof' flameagent diff a.folded b.folded -o x.pb.gz
	refuses 1 'No space' sh -c 'flameagent convert a.folded -o - >/dev/full'
	[[ $(ls -A) != *x.* && $(total a.folded) == 1000 ]]
}

@test "bad options and filters that leave nothing say so" {
	refuses 2 "--focus: bad regular expression '\('" flameagent convert a.folded --focus '('
	refuses 2 'KEY=VALUE' flameagent convert a.folded --where nginx
	refuses 2 'not one of kind, ' flameagent convert a.folded --colors pink
	refuses 2 '--width' flameagent convert a.folded --width 0
	refuses 2 'two files' flameagent diff a.folded
	refuses 1 "--focus 'nope' leaves no samples" flameagent convert a.folded --focus nope
	refuses 1 "--root-at 'nope' leaves no samples" flameagent top a.folded --root-at nope
	refuses 1 "--ignore 'main' leaves no samples" flameagent diff a.folded b.folded --ignore main
	refuses 1 "no sample has the label 'pid'" flameagent convert a.folded --where pid=1
	[[ $(ls -A) != *.svg* ]]
	run -0 flameagent convert a.folded --hide nope --ignore old --group-by pid
	[[ ${#lines[@]} == 3 && ${lines[0]} == *"no sample has the label 'pid'" && ${lines[1]} == *"--hide 'nope' matches nothing" ]]
}

@test "a pattern may name an annotation, or a root" {
	run -0 flameagent convert -q a.folded --hide '_\[k\]$' --focus parse -o -
	[[ $output == $'main;parse 200\nmain;parse;lex 300' ]]
	{ perf_text web 2 f main && perf_text db 3 g main; } >perf.txt
	flameagent convert perf.txt --focus '^db$' -o db.pb.gz
	run -0 flameagent convert -q db.pb.gz -o -
	[[ $output == 'db;main;g 3' ]]
}

@test "shaped stacks read back from pprof as they fold" {
	perf_text web 2 f g f g main >perf.txt
	for options in --reverse '--root-at g' --fold-recursion '--group-by none' '--group-by tid'; do
		read -ra words <<<"$options"
		flameagent convert perf.txt "${words[@]}" -o x.pb.gz -o x.folded
		flameagent convert x.pb.gz -o - | cmp - x.folded
	done
}

@test "the still picture is complete, and the same every time" {
	flameagent convert a.folded --no-script --title 'A & B' --subtitle second --countname bytes -o x.svg
	run -1 grep -q '<script' x.svg
	for words in 'A &amp; B' second '1,000 bytes' 'lex (300 bytes, 30.00%)' '>parse<' 'kernel 20.0%' 'JIT 40.0%'; do
		grep -qF "$words" x.svg
	done
	rsvg-convert x.svg -o x.png
	flameagent convert a.folded --title t -o 1.svg
	tac a.folded | flameagent convert - --title t --no-script -o 2.svg
	flameagent convert a.folded --title t --no-script -o - --format svg | cmp - 2.svg
	flameagent convert a.folded --title t -o - --format svg | cmp - 1.svg
}

@test "interpreted, compiled and inlined, a function is one box, and the kernel's is another" {
	printf 'main;%s 100\n' 'p.C.m_[0];leaf' 'p.C.m_[i];leaf' 'p.C.m_[j]' p.C.m 'read' 'read_[k]' 'cold_[0]' \
		'f' 'f_[i]' >tiers.folded
	printf 'main;%s\n' 'p.C.m_[j];leaf 200' 'p.C.m_[j] 200' 'read 100' 'read_[k] 100' 'cold_[0] 100' \
		'f 200' >merged.folded
	for name in tiers merged; do
		flameagent convert "$name.folded" --title t -o "$name.svg" -o "$name.dot" -o "$name.top.txt"
		flameagent diff a.folded "$name.folded" --title t -o "$name.diff.svg"
	done
	for ending in svg dot top.txt diff.svg; do
		cmp "tiers.$ending" "merged.$ending"
	done
	(($(grep -o '>read<' tiers.svg | wc -l) == 2))
	flameagent convert tiers.folded --colors java -o java.svg
	flameagent convert - --colors java -o compiled.svg <<<'cold_[j] 1'
	[[ $(fill java.svg cold) == "$(fill compiled.svg cold)" ]]
	run -0 flameagent convert -q tiers.folded -o -
	[[ $output == *$'main;p.C.m_[i];leaf 100\nmain;p.C.m_[j] 100'* ]]
}

@test "colours tell kinds apart, follow the name, and turn cool when hanging" {
	printf '%s 90\n' 'main;(garbage collector)' '[truncated];lex' 'main;v8::internal::Heap::CollectGarbage' >>a.folded
	flameagent convert a.folded -o a.svg
	flameagent convert b.folded -o b.svg
	flameagent convert a.folded --inverted -o hanging.svg
	[[ $(for name in lex read draw '(garbage collector)' '\[truncated\]'; do fill a.svg "$name"; done | sort -u | wc -l) == 5 ]]
	[[ $(fill a.svg lex) == "$(fill b.svg lex)" ]]
	[[ $(fill a.svg v8::internal::Heap::CollectGarbage) == "$(fill a.svg '(garbage collector)')" ]]
	(($(warmth a.svg lex) > 0 && $(warmth hanging.svg lex) < 0))
	(($(top_of a.svg main) > $(top_of a.svg parse) && $(top_of hanging.svg main) < $(top_of hanging.svg parse)))
	for palette in kind cool module hot mem io wakeup chain java js perl red green blue aqua yellow purple orange; do
		flameagent convert -q a.folded --colors "$palette" --format svg -o - | xmllint --noout -
	done
}

@test "sizes keep flamegraph.pl's meanings" {
	flameagent convert b.folded --width 624 --height 31 --fontsize 20 --fonttype Mono --minwidth 1% -o x.svg
	grep -q '<svg .* width="624" .*font-size="20" font-family="Mono"' x.svg
	grep -q '<title>lex .* width="299.4" height="30"' x.svg
	[[ -z $(fill x.svg new) ]]
	flameagent convert b.folded --minwidth 5 -o x.svg
	[[ -n $(fill x.svg new) ]]
}

@test "more than 16 equal boxes are one, and any depth gives a picture that tools can draw" {
	awk 'function run(name, n,  s) { while (n--) s = s ";" name; return s }
		BEGIN { print "main" run("f", 16) " 1"; print "main" run("g", 17) " 1"; print "main" run("h", 65000) ";leaf 1" }' >runs.folded
	flameagent convert runs.folded -o runs.svg
	[[ $(grep -c '<title>f (' runs.svg) == 16 ]]
	grep -q '>g ×17<' runs.svg
	grep -q '>h ×65000<' runs.svg
	awk 'BEGIN { for (i = 0; i < 32768; i++) printf "even;odd;"; print "leaf 1" }' >cycle.folded
	flameagent convert cycle.folded --width 200 -o cycle.svg
	grep -q 'deepest rows' cycle.svg
	rsvg-convert cycle.svg -o cycle.png
	[[ $(flameagent convert cycle.folded --fold-recursion -o -) == 'even;odd;leaf 1' ]]
}

@test "hostile names stay text in every view" {
	printf 'main;%b 1\n' '</script><b>' ']]>' '"\x5c' '\x1b[31mred' '\xff\xfe' 'a\x00b' '\xef\xbf\xbe' '&#0' '\\\\N<!--' >bad.folded
	flameagent convert bad.folded --input-format folded --title $'<\e&#0;&x;' --fonttype '"><' --countname '<"' \
		-o x.svg -o x.callgraph.svg -o x.top.txt -o x.dot -o x.pb.gz
	flameagent diff a.folded x.pb.gz -o diff.svg -o diff.top.txt
	xmllint --noout x.svg x.callgraph.svg diff.svg
	grep -qF '&lt;/script&gt;&lt;b&gt;' x.svg
	grep -qF '&lt;/script&gt;&lt;b&gt;' x.callgraph.svg
	grep -qF '\x1b[31mred' x.top.txt
	script -qec 'flameagent convert -q x.pb.gz -o -' /dev/null >terminal.txt
	grep -qF '\x1b[31mred' terminal.txt
	run -1 grep -l $'\e' x.svg x.callgraph.svg x.top.txt x.dot diff.svg diff.top.txt
}

@test "diff scales BEFORE, ignores annotations and keeps what vanished" {
	run -0 flameagent diff -q a.folded b.folded -o -
	[[ $output == $'main;draw_[j] 800 590\nmain;new 0 10\nmain;old 200 0\nmain;parse;lex 600 1000\nmain;parse;read 400 400' ]]
	flameagent diff a.folded b.folded --no-normalize -o - | grep -qx 'main;old 100 0'
}

@test "in a diff red grew, blue shrank, white is unchanged and noise is pale" {
	flameagent a.folded b.folded
	local graph=diff-a.folded-b.folded.svg
	xmllint --noout $graph
	(($(warmth $graph parse) > 100 && $(warmth $graph old) < -50))
	(($(warmth $graph draw) < 0 && $(warmth $graph new) > 0 && $(warmth $graph new) < 40))
	[[ $(fill $graph read) == ffffff && $(fill $graph main) == ffffff ]]
	grep -qF 'old (before 100, 10.00%; after 0 samples, 0.00%; -10.00 points, vanished)' $graph
	flameagent diff a.folded b.folded --negate -o negated.svg
	(($(warmth negated.svg parse) < -100))
}

@test "a diff of files with one name has their folders in its title" {
	mkdir old new && mv a.folded old/cpu && mv b.folded new/cpu
	flameagent diff old/cpu new/cpu -o x.svg
	grep -qF '<title>old/cpu → new/cpu</title>' x.svg
}

@test "a diff may have one side that a filter emptied" {
	flameagent diff a.folded b.folded --focus old -o x.svg -o x.folded -o x.top.txt
	[[ $(<x.folded) == 'main;old 100 0' ]]
	(($(warmth x.svg old) < 0))
	run -1 grep -iE '\b(nan|inf)\b' x.top.txt
}

@test "diff drops a root that only one side has, and warns when both differ" {
	perf_text web 4 lex parse main >web.txt
	perf_text db 4 lex parse main >db.txt
	flameagent diff web.txt a.folded -o - | grep -qx 'main;parse;lex 1000 300'
	flameagent convert web.txt -o web.folded
	[[ $(flameagent diff web.txt web.folded -o -) == 'web;main;parse;lex 4 4' ]]
	run -0 flameagent diff web.txt db.txt
	[[ $output == *'warning: '*'--group-by none'* ]]
}

@test "unlike units are not compared" {
	perf_text web 4 main >clock.txt
	sed s/cpu-clock/page-faults/ clock.txt >faults.txt
	refuses 1 'unlike units' flameagent diff clock.txt faults.txt
}

@test "the top of a diff lists the largest changes" {
	run -0 --separate-stderr flameagent diff a.folded b.folded --format top
	[[ ${lines[3]} =~ ^\ +\+20.00\ +\+20.00\ +30.00%\ +300\ +50.00%\ +1000\ +lex$ ]]
	[[ ${lines[4]} == *-10.50*draw* && ${lines[5]} == *-10.00*old && ${lines[6]} == *'+0.50~'*new ]]
}

@test "--fail-over trips on growth beyond both the limit and noise" {
	run -3 flameagent diff a.folded b.folded --fail-over 19.9 --icicle -o x.svg
	[[ $output == *'lex grew by 20.00 points'* && -s x.svg ]]
	flameagent diff a.folded b.folded --fail-over 20
	printf 'main;f 3\nmain;g 7\n' >few.folded
	printf 'main;f 6\nmain;g 4\n' >few-more.folded
	flameagent diff few.folded few-more.folded --fail-over 1
}

@test "top sorts, limits and counts recursion once" {
	echo 'main;parse;parse;parse 1000' >>a.folded
	run -0 --separate-stderr flameagent top a.folded -n 2 --sort total
	[[ ${lines[2]} =~ 0.00%\ +0\ +100.00%\ +2000\ +main$ && ${lines[3]} =~ 50.00%\ +1000\ +75.00%\ +1500\ +parse$ ]]
	[[ ${lines[4]} == '(4 more'* && $(ls) != *top.txt* ]]
}

@test "an ending picks its format under top too, and other names get the list" {
	flameagent top a.folded -o x.svg
	xmllint --noout x.svg
	flameagent top a.folded -o list
	grep -q 'self%' list
	flameagent top a.folded -o - | cmp - list
}

@test "top and the call graph agree with go tool pprof" {
	need go
	awk 'BEGIN { srand(1); for (i = 0; i < 300; i++) { s = "main"
		for (d = rand() * 8; d > 0; d--) s = s ";f" int(rand() * 9); print s, 1 + int(rand() * 3) } }' >random.folded
	flameagent convert random.folded --node-drop 0 --edge-drop 0 -n 0 -o x.pb.gz -o x.top.txt -o x.dot
	pprof() { HOME=$PWD go tool pprof -symbolize=none -nodefraction=0 -edgefraction=0 "$@" x.pb.gz; }
	diff <(awk '$1 ~ /[0-9]%$/ { print $5, $2, $4 }' x.top.txt | sort) \
		<(pprof -top | awk '$2 ~ /[0-9]%$/ { print $6, $1, $4 }' | sort)
	pprof -dot | sed -n 's/.* tooltip="\([a-z0-9]*\) -> \([a-z0-9]*\) (\([0-9]*\))".*/\1 \2 \3/p' | sort >theirs.txt
	awk -F'tooltip="' '{ split($1, head, " "); split($2, tip, " ") } head[2] ~ /^\[label/ { name[head[1]] = tip[1] }
		head[2] == "->" && head[1] != head[3] { print name[head[1]], name[head[3]], tip[1] }' x.dot | sort | diff - theirs.txt
	(($(wc -l <theirs.txt) > 50))
}

@test "the call graph drops what is light, and says so" {
	flameagent convert a.folded --node-drop 15 --edge-drop 25 -o x.dot
	grep -qF 'Dropped 1 function below 15% and 1 call below 25%' x.dot
	grep -qF 'parse\n50.00% total, 0.00% self' x.dot
	[[ $(grep -c -- ' -> ' x.dot) == 3 ]]
}

@test "without graphviz DOT still works, and the error names the package" {
	env PATH=/none "$FLAMEAGENT" convert a.folded -o x.dot
	refuses 1 'package graphviz' env PATH=/none "$FLAMEAGENT" convert a.folded -o x.callgraph.svg
	[[ -s x.dot && ! -e x.callgraph.svg ]]
}

fake_browser() {
	printf '#!/bin/sh\necho "$(id -u) $*" >>%s/opened\n' "$1" >"$1/browser"
	chmod +x "$1/browser"
	export BROWSER=$1/browser
}

@test "only the short form opens unasked, and only from a terminal with a display" {
	fake_browser "$PWD"
	DISPLAY=:9 flameagent a.folded
	DISPLAY='' WAYLAND_DISPLAY='' script -qec 'flameagent a.folded' /dev/null
	DISPLAY=:9 script -qec 'flameagent --no-open a.folded && flameagent convert a.folded' /dev/null
	DISPLAY=:9 script -qec 'flameagent b.folded' /dev/null
	eventually grep -qs b.folded.svg opened
	[[ $(<opened) == "$EUID $PWD/b.folded.svg" ]]
}

@test "--open tries each of \$BROWSER, and failing to open is only a warning" {
	fake_browser "$PWD"
	BROWSER="/none:$BROWSER --url=%s -n" flameagent convert a.folded --open -o x.folded -o 'x y.svg'
	eventually grep -qx "$EUID --url=$PWD/x y.svg -n" opened
	run -0 env BROWSER=/none flameagent convert a.folded --open
	[[ $output == *'warning: cannot open a.folded.svg'* ]]
	run -0 flameagent top a.folded --open
	[[ $output == *'warning: --open has no file'* ]]
}

@test "under sudo the browser runs as the invoking user" {
	need_uid_0
	local shared
	shared=$(mktemp -d) && chmod 777 "$shared"
	fake_browser "$shared"
	SUDO_UID=65534 SUDO_GID=65534 flameagent convert a.folded --open -o "$shared/x.svg"
	eventually test -s "$shared/opened"
	mv "$shared" shared
	[[ $(<shared/opened) == '65534 '* && $(stat -c %u shared/x.svg) == 65534 ]]
}
