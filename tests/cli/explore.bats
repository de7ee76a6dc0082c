#!/usr/bin/env bats
# The explorer on files, the store and live processes, and the plain commands on a terminal.
# shellcheck disable=SC2016,SC2154

load common
load explore

# 1,000 samples.
write_app() {
	cat >app.folded <<-'END'
		main;parse 100
		main;parse;lex 300
		main;parse;lex;read_[k] 50
		main;render;draw_[j] 400
		main;render;lex 30
		main;walk;walk;walk;visit 119
		main;tiny;speck 1
	END
}

# 100 functions: f001 has 1 sample and f100 has 100.
write_many() {
	seq 100 | awk '{ printf "main;f%03d %d\n", $1, $1 }' >many.folded
}

# sample THREAD PID TID LEAF: as perf script prints it.
sample() {
	printf '%s %d/%d 1.000000: 1 cpu-clock:\n\t1 %s (/bin/app)\n\t2 main (/bin/app)\n\n' "$@"
}

@test "the flame graph's cursor moves by arrows, by vi's keys and to the ends" {
	write_app
	explore app.folded
	is_on all '1,000 samples +100.0% complete · 0 lost/▏all/▏main/▏parse {30}▏render {27}'
	goes Down main
	goes j parse '45.0% \(450\), self 10.0%'
	goes l render
	goes Right walk
	goes Left render
	goes h parse
	goes Up main
	goes k all
	goes G read 'read · kernel'
	goes g all
	goes End read
	goes Home all
	goes e read
	goes b all
	goes Space read
	after i '▏main/▏all/ 5.0%'
	goes Down lex
	after q 'exit 0'
}

@test "the flame graph zooms in, and out by a step or wholly" {
	write_app
	explore app.folded
	after 'j j l Enter' zoomed '/▏render/▏draw +▏lex/' '!parse'
	after 'j +' '/▏render/▏draw/'
	after - '/▏render/▏draw +▏lex/' zoomed
	after - parse '!zoomed'
	after Enter zoomed
	after Escape parse '!zoomed'
	after Enter zoomed
	after BSpace parse '!zoomed'
}

@test "a deep stack scrolls with the cursor" {
	echo "$(seq -s ';' -f 'f%g' 500) 1" >deep.folded
	explore deep.folded
	goes G f500 '▏f499/▏f500' 501/501
	goes PPage f480
	goes C-b f460
	goes NPage f480
	goes C-f f500
}

@test "a search visits its matches widest first, and zooms to one too thin to draw" {
	write_app
	explore app.folded
	goes '/ LEX|lex Enter' lex 'match 1 of 2' '35.0% \(350\)' '38.0% match'
	after n 'match 2 of 2' '3.0% \(30\)'
	after N 'match 1 of 2'
	goes 'F3 spe.k Enter' speck zoomed '▏speck'
	after '/ Speck Enter' 'no frame matches Speck'
	after '/ ( Enter' "bad regular expression '\('"
	after 'Escape Escape' '!search /' '!zoomed' '▏render'
}

@test "the prompt can be edited and cancelled" {
	write_app
	explore app.folded
	after '/ junk C-u ars Home p End ex BSpace' '//parse/$'
	after 'C-a DC Right Left P C-e !' '//Parse!/$'
	after Escape 'q quit' '!search /'
	after '/ x' '//x/$'
	after C-c 'q quit' '!search /'
}

@test "functions are listed by self or by total" {
	write_app
	explore app.folded
	goes 2 draw '↓ self +total' '40.00% +40.00% +draw/ +33.00% +38.00% +lex/' 'read \[k\]'
	goes s main 'self +↓ total' '0.00% +100.00% +main/ +10.00% +45.00% +parse/'
	goes F6 draw
	goes j lex
	goes '/ vis Enter' visit
	after '/ nothing Enter' 'no row matches nothing'

	write_many
	explore many.folded
	goes 2 f100 1/101
	goes Space f081 '!f100'
	goes b f100
	goes G main 101/101
	goes 'g / f.[19]0 Enter' f090
	goes n f010
	goes N f090
}

@test "callers and callees unfold" {
	write_app
	explore app.folded
	after '2 j Enter' 'Callers of +lex/ +35.00% +▸ +parse/ +3.00% +▸ +render/' \
		'38.00% +33.00% +▾ Callees of +lex/ +5.00% +5.00% +read \[k\]/'
	after 'j Enter' '▾ +parse/ +35.00% +main/'
	after Left '▸ +parse/'
	after Right '▾ +parse/'
	after - '▸ +parse/'
	after + '▾ +parse/'
	goes Right main
	goes Left parse
	after c 'Callers of +parse/' 'Callees of +parse/ +35.00% +30.00% +▸ +lex/'
	goes 'j j e' read '▾ +lex/'
	after Escape '↓ self'

	write_many
	explore many.folded
	after 'j 3' 'Callers of +main: none' '▸ 93 more' '!f093'
	after 'G Enter' f093 '!more'
}

@test "the chosen function goes from view to view" {
	write_app
	explore app.folded
	goes 'j j Tab' parse '↓ self'
	after Tab 'Callers of +parse'
	after Tab 'lines of parse' 'no lines for this function'
	goes Tab parse '▏main'
	after BTab 'lines of parse'
	goes '2 g 1' draw '▏main'
	goes 'Escape k' render '▏main'
}

@test "source lines have their text where the file is at hand" {
	explore "$DATA/jfr/jdk11.jfr.gz"
	after '2 / Recorded.spin Enter 4' 'lines of Recorded.spin/ +66.67% +73.33% +Recorded.java:19/' \
		'not at hand'

	mkdir src
	seq -f $'\ttext %g \e[31m\r' 80 >src/Recorded.java
	explore "$DATA/jfr/jdk11.jfr.gz" --source-dir src
	after '2 / Recorded.spin Enter 4' '73.33% +19  text 19' '── src/Recorded.java ─' \
		'13.33% +18 +text 18 [^/]*\[31m/ +66.67% +73.33% +19→ +text 19'
	after j '18→'
	after s '↓ self' '19→'
}

@test "each filter shapes all views, and can be undone" {
	write_app
	explore app.folded
	after f 'move to a function first'
	after 'j j f' 'focus parse' '450 samples \(45.0% of 1,000\)' '!render'
	after 2 '66.67% +77.78% +lex' '!draw'
	after 'u 1' '▏render' '!undo'
	after x 'hide parse' '▏main/▏lex'
	after U '▏parse' '!undo'
	after 'g j j l d' 'ignore render' '570 samples'
	after 'u g j j o' 'root at parse' '▏all/▏parse/'
	after 'u r' 'recursion folded' '▏walk/[^/]*▏visit'
	after 'r v' 'reversed' '▏all/▏draw +▏lex'
	after 'v m' 'only managed' '▏draw' '!parse' 'm all code'
	after m '▏parse' '!undo'
	after 'F lex|draw Enter' 'focus /lex\|draw/' '780 samples'
	after '& ^re Enter' '480 samples'
	after 'F4 lex Enter' ' 80 samples'
	after 'D read Enter' ' 30 samples'
	after 'X mai. Enter' '▏all/▏render/▏lex/'
	after 'F nothing Enter' 'leaves no samples' ' 30 samples' '!focus /nothing/'

	explore app.folded --hide main --ignore absent
	sees '1 warning' 'hide /main/' '!▏main'
	after u 'nothing to undo'
	after U '▏main'
	after '=' "warning: --ignore 'absent' matches nothing"

	write_many
	explore many.folded
	after m 'there are no managed frames'
}

@test "one process or thread can be picked" {
	{
		sample web 10 10 accept
		sample worker 10 11 answer
		sample worker 10 11 answer
		sample worker 10 12 compress
		sample db 20 20 query
	} >tasks.perf
	explore tasks.perf
	after t '60.00% +worker \(all 2\)/ +40.00% +11 +worker/ +20.00% +12 +worker/'
	after 'j Enter' 'thread=worker' ' 3 samples' '!query'
	after 'H j j j Enter' 'tid=12' ' 1 sample' compress '!answer'
	after 'p G Enter' 'pid=20' query '!tid=' '!compress'
	after 'p Enter' ' 5 samples' '!undo'

	write_app
	explore app.folded
	after t 'No sample says which thread'
}

@test "the mouse selects, zooms, sorts, scrolls and presses what the bars offer" {
	write_app
	explore app.folded
	click 5 5
	is_on parse
	click 5 5
	sees zoomed
	click 5 5 2
	sees render '!zoomed'
	click 5 5 64
	is_on all
	click 5 5 65
	is_on lex
	click 15 1
	sees '↓ self'
	click 15 3
	sees '↓ total'
	click 30 5
	is_on parse
	click 30 5
	sees 'Callers of +parse'
	click 77 24
	sees 'exit 0'
}

@test "? lists the keys, and = has the whole name and the losses" {
	local name='std::vector<std::basic_string<char, std::char_traits<char>>>::push_back_with_a_long_name'
	printf '%s\n' "main;$name 3" '[truncated];other 1' >long.folded
	explore long.folded
	sees '75.0% complete' '▏std::vector<…>::push_back_with_a_long_name/'
	after '?' '1 +flame graph' 'n N +next, previous match' 'q F10 +quit' '!for more'
	after q '▏main'
	after F1 'this help'
	after Escape '▏main'
	after 'G =' 'std::char_traits<char>>>::push_back_with_a_long_name' \
		'4 samples, 75.0% complete, deepest 2, 0 lost'
	after '=' '▏main'
	after F10 'exit 0'
}

@test "a warning from reading the file is in the view, and is printed once" {
	write_app
	echo 'no count here' >>app.folded
	explore app.folded
	sees '1 warning'
	after '=' 'Messages' 'warning: app.folded'
	after 'q q' 'exit 0' 'warning: app.folded' '!warning: app.folded.*warning: app.folded'
}

@test "w saves the selection in each format, and asks before it replaces a file" {
	write_app
	explore app.folded
	after 'F parse Enter w' 'Save as: app.folded-[0-9]{8}-[0-9]{6}.svg'
	after Enter 'wrote app.folded-'
	grep -q lex app.folded-*.svg
	for ending in folded pb.gz top.txt dot; do
		after "w C-u out.$ending Enter" "wrote out.$ending"
		flameagent convert app.folded --focus parse -q -o "plain.$ending"
		cmp "out.$ending" "plain.$ending"
	done
	after 'u w C-u out.folded Enter' 'Replace out.folded\? y/n'
	after n 'not saved'
	(($(total out.folded) == 450))
	after 'w C-u out.folded Enter y' 'wrote out.folded'
	(($(total out.folded) == 1000))
	after 'w C-u app.folded Enter' 'app.folded is an input'
	after 'w C-u out.png Enter' 'end the name in .folded .svg'
	after 'w C-u absent/out.svg Enter' 'cannot write absent/out.svg'
}

@test "two files are compared, and three are merged" {
	printf 'main;fast 900\nmain;slow 100\n' >old.folded
	printf 'main;fast 1000\nmain;slow 1000\n' >new.folded
	explore old.folded new.folded
	sees 'old.folded → new.folded' '1,000 → 2,000 samples · total \+100.0% +100.0% → 100.0% complete'
	after 'j j l' '\+40.00 \(10.0% → 50.0%\)  slow'
	after 2 '-40.00 +-40.00 +90.00% +50.00% +fast'
	after 3 '\+40.00 +▾ Callers of +slow'
	after 'w C-u out.folded Enter' 'wrote out.folded'
	grep -qx 'main;slow 200 1000' out.folded
	after 'w C-u out Enter' 'end the name in .folded .svg' '!pb.gz'

	in_terminal env NO_COLOR=1 flameagent explore old.folded new.folded
	sees '\[-fast +\]\[\+slow +\]'
	explore old.folded new.folded old.folded
	sees ' 4,000 samples'
}

@test "a range of the store is shown, or compared with an earlier one" {
	local store=(--dir "$DATA/store/v1")
	explore "${store[@]}" --from 2026-12-25T11:00 --to 2026-12-25T12:00
	sees ' 65 samples' '▏vfs_read'
	after t '11771 +dd'
	explore "${store[@]}" --from 2026-12-25T11:20:00.5 --to 2026-12-25T11:20:01 --versus 2s
	sees ' 26 → 14 samples'
}

@test "it follows the window's size" {
	write_app
	explore app.folded
	printf '\e[10;10Hscribble' >"$(in_tmux display-message -p -t "$window" '#{pane_tty}')"
	sees scribble
	after C-l '!scribble' '▏parse'

	resize 120 40
	sees '▏parse {48}▏render'
	after 2 'module or file' '40.00% +400  ━{10} +draw'
	resize 40 8
	is_on draw '!module' 'q quit/$'
	after '?' 'for more' '!F10'
	after G 'F10'
	resize 10 3
	sees 'Too small'
	resize 80 24
	after 'Escape 1' '▏parse {30}▏render'
}

@test "it draws in 256 colours, in 16, in 8 or in none, and without UTF-8" {
	local background=$'\e\\[4[1-7]m' any_of_256=$'\e\\[[34]8;5;'
	need tic
	write_app
	explore app.folded
	sees_styled "$any_of_256"
	in_terminal env TERM=screen flameagent explore app.folded
	sees_styled "$background" "!$any_of_256" quit │parse
	printf 'sixteen,\n\tcolors#16, pairs#256, use=screen-256color,\n' | tic -o terminfo -
	in_terminal env TERMINFO=terminfo TERM=sixteen flameagent explore app.folded
	sees_styled $'\e\\[10[1-7]m' "!$any_of_256" quit │parse
	in_terminal env NO_COLOR=1 flameagent explore app.folded
	sees_styled $'\e\\[([0-9];)?7m' "!$background" "!$any_of_256" quit '\[parse +\]'
	in_terminal env LC_ALL=C flameagent explore app.folded
	sees '\|parse +\|render' 'complete - 0 lost' quit '![^ -~]'
	after 3 '- Callers of' '![^ -~]'
	# ncurses leaks a block when it refuses a terminal.
	echo leak:new_prescr >leaks
	in_terminal env TERM=newfangled LSAN_OPTIONS=suppressions=leaks:print_suppressions=0 flameagent explore app.folded
	sees '▏parse' '1 warning'
	after q "no terminfo for TERM='newfangled'" 'exit 0'
}

@test "no escape in a name reaches the terminal" {
	printf 'main;a\e]owned\ab\e[2Jc\xc2\x9b31md\xe2\x80\xaee\xff;日本語 1\n' >odd.folded
	in_terminal bash -c 'read -r; flameagent explore odd.folded'
	in_tmux pipe-pane -t "$window" "cat >'$PWD/sent'"
	after Enter '▏a\\x1b]owned\\x07b\\x1b\[2Jc\\xc2\\x9b31md�e\\xff/▏日本語'
	after 'j j 2' '↓ self' owned
	after 3 'Callers of.*owned'
	after 4 'lines of.*owned'
	after f 'focus.*owned'
	after '=' 'Function/.*owned'
	after 'q q' 'exit 0'
	eventually grep -q 'exit 0' sent
	LC_ALL=C run -1 grep -aE $'\e\\]|\a|\e\\[2Jc|\xc2\x9b|\xe2\x80\xae|\xff' sent
}

@test "the terminal is left as it was after a quit, a signal or a suspend" {
	write_app
	in_terminal env PS1='$ ' HISTFILE=/dev/null bash --norc
	press 'ulimit -c 0; stty -g >modes' Enter

	# Bash puts the modes back after a job that a signal ends, so a script stands between them.
	cat >start <<-'END'
		trap : INT QUIT
		sh -c 'echo $$ >pid; exec flameagent explore app.folded'
		status=$?
		stty -g | cmp - modes && echo "$1 kept them, $status"
	END
	for way in q:0 C-c:0 TERM:0 HUP:0 QUIT:131 ABRT:134 USR1:138; do
		press "bash start ${way%:*}" Enter
		sees 'q quit'
		eventually has_modes 1,0,1,1
		if [[ $way == [qC]* ]]; then press "${way%:*}"; else kill "-${way%:*}" "$(<pid)"; fi
		sees "${way%:*} kept them, ${way#*:}/\\$/" '!▏'
		has_modes 0,1,0,0
	done

	press 'flameagent explore app.folded' Enter
	sees 'q quit'
	after C-z Stopped '!▏'
	has_modes 0,1,0,0
	resize 120 24
	after 'fg Enter' '▏parse {48}▏render'
	eventually has_modes 1,0,1,1
	goes Down main
}

@test "the profile may come on standard input" {
	write_app
	in_terminal sh -c 'cat app.folded | flameagent explore -'
	sees ▏parse
	goes j main
}

@test "with no terminal it points to top, and mistakes are refused" {
	write_app
	refuses 1 "needs a terminal.*flameagent top" flameagent explore app.folded
	refuses 2 'give a file' flameagent explore
	refuses 2 '--window does not apply to files' flameagent explore app.folded --window 5s
	refuses 2 '--from does not apply to a live target' flameagent explore -p $$ --from -1h
	refuses 2 '--fail-over does not apply' flameagent explore app.folded app.folded --fail-over 5
	in_terminal env TERM=dumb flameagent explore app.folded
	sees 'cannot move its cursor' 'exit 1'
	in_terminal flameagent explore absent.folded
	sees 'absent.folded: No such file' 'exit 1'
}

@test "ncurses is not loaded at start-up" {
	readelf -d "$FLAMEAGENT" >needed
	grep -q 'libc\.so' needed
	run -1 grep -E 'curses|tinfo' needed
}

# Its second thread spins in `early` until the file `go` exists, and then in `late`.
start_phases() {
	cat >phases.c <<-'END'
		#include <pthread.h>
		#include <unistd.h>
		#define SPIN for (long left = 3000000; left; left--) __asm__ volatile("")
		__attribute__((noipa)) void early(void) { SPIN; }
		__attribute__((noipa)) void late(void) { SPIN; }
		void *work(void *unused) {
			pthread_setname_np(pthread_self(), "spinner");
			while (access("go", F_OK)) early();
			for (;;) late();
		}
		int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); pause(); }
	END
	cc -D_GNU_SOURCE -g -O1 -pthread -o phases phases.c
	background ./phases
	await_cpu "$pid" 10
}

@test "live, it shows the latest samples or all, pauses, saves, and outlasts its target" {
	need_root
	start_phases
	explore -p "$pid" -F 499 --refresh 100ms --window 300ms
	sees 'phases +(1 warning +)?live' 'Latest: ' '% complete.* lost' 'function/[^/]* early/'
	after a 'All so far' ' early/'
	goes '/ early Enter' early
	after 'Escape 3' 'Callers of +early/[^/]* work/'
	after 4 '4→ [^/]*void early\(void\)'
	after 1 '▏work' '▏early'
	after t '[0-9]+ +spinner'
	after 'j Enter' 'thread=spinner'

	after z paused ▏early
	touch go
	await_cpu "$pid" 300
	after a 'Latest: ' '!▏late'
	after a 'All so far' ▏early '!▏late'
	after 'a z' 'Latest: ' ▏late '!▏early' '!paused'
	after a 'All so far'
	after 2 ' early/' ' late/'
	after 'w C-u out.pb.gz Enter' 'wrote out.pb.gz'
	flameagent convert -q out.pb.gz -o out.folded
	grep -q ';work;early' out.folded
	grep -q ';work;late' out.folded

	after a 'Latest: '
	kill "$pid"
	sees ended 'All so far' ' early/'
	after q 'exit 0'

	write_app
	explore app.folded
	after z 'this profile is not live'
}

@test "live, it says unasked why frames have no names" {
	need_root
	build steady -s
	background steady 3 1000000000000
	await_cpu "$pid" 10
	explore "$pid" -F 999 --refresh 100ms
	sees '1 warning'
	after '=' 'steady is stripped'
	after 'q q' 'exit 0' 'warning: .*unnamed'
}

@test "top fits a terminal, and sums up once" {
	local name='std::map<std::basic_string<char, std::char_traits<char>>, std::vector<int>>::operator[]'
	echo "main;$name 5" >long.folded
	in_terminal flameagent top long.folded
	sees '^/5 samples//' '5  std::map<…>::operator\[\]/' 'exit 0' '!samples.*samples'

	run -0 --separate-stderr flameagent top long.folded
	[[ $output == *"$name"* && $stderr == *'5 samples'* ]]
}

@test "top PID points to explore" {
	refuses 1 'flameagent explore -p 1234$' flameagent top 1234
	echo 'main 1' >./1234
	flameagent top 1234 | grep -q main
}

@test "attach takes -p, and -o knows .collapsed and .pprof" {
	need_root
	build steady
	background steady 3 1000000000000
	"$FLAMEAGENT" attach -p "$pid" -F 999 -o out.collapsed -o out.pprof 3>&- &
	local agent=$!
	background_pids+=("$agent")
	eventually is_sampling "$agent"
	await_cpu "$pid" 100
	kill -TERM "$agent"
	wait "$agent"
	grep -q '^steady;.*;work [0-9]*$' out.collapsed
	gzip -t <out.pprof
	flameagent convert out.pprof -o - | cmp - out.collapsed
}
