#!/usr/bin/env bats
# The default output of bcc's tools.

load common
load import

TEXT=$DATA/text
HEADER='Sampling at 50 Hertz of all threads by user + kernel stack... Hit Ctrl-C to end.'
OWNER='    -                kiln door (41)'

@test "offcputime gives microseconds of waiting, and tells the kernel's frames" {
	flameagent convert -o out.folded --where tid=148 "$TEXT/bcc-offcputime.txt" 2>log
	grep -q '^flameagent: 2,482,203 microseconds' log
	grep -qE '^perl;\[unknown\];select;entry_SYSCALL_64_after_hwframe_\[k\];.*;finish_task_switch.isra.0_\[k\] 2482203$' out.folded
	flameagent convert -o out.folded "$TEXT/libbpf-offcputime.txt" 2>log
	grep -q '^flameagent: 802,567 microseconds' log
	grep -qE '^perl;\[unknown\];select;entry_SYSCALL_64_after_hwframe_\[k\];.*_sched_switch_\[k\] 802567$' out.folded
}

@test "profile gives samples, under the process's name" {
	printf '%s\n' "$HEADER" '^C' '    Kiln::glaze(int)' '    main' "$OWNER" '        3' '' '    main' "$OWNER" '        4' >in
	gives $'kiln_door;main 4\nkiln_door;main;Kiln::glaze(int) 3' --where pid=41 in
	no_warning
}

@test "a stack that lacks its end is skipped, and a message amid one is no frame" {
	printf '%s\n' "$HEADER" '    glaze' 'WARNING: 2 stack traces could not be displayed.' '    main' "$OWNER" '        3' '' '    fire' "$OWNER" >in
	gives 'kiln_door;main;glaze 3' in
	warned 'skipped 2 .*line 3'
}

@test "unlike runs in one file, and text that lost its indentation, are refused" {
	{ cat "$TEXT/bcc-offcputime.txt" && echo "$HEADER"; } >in
	rejects 'line 19: a run of another tool or rate starts here' in
	sed 's/^ *//' "$TEXT/bcc-offcputime.txt" >in
	rejects 'line 16: the indentation is lost' in
}
