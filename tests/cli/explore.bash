# Drives a terminal through tmux: `load explore`, after `load common`.
#
# A key is answered some time after it is sent. So each step waits for something that was not on
# the screen before it.

export LC_ALL=C.UTF-8 TZ=UTC
unset NO_COLOR

setup() {
	need tmux
	cd "$BATS_TEST_TMPDIR" || return
	windows=0
}

teardown() {
	if [[ -S socket ]]; then
		# A hang-up's SIGCONT can leave a sanitized build spinning in its check for leaks.
		pkill -KILL -P "$(in_tmux list-panes -a -F '#{pane_pid}' | paste -sd,)" || true
		in_tmux kill-server || true
	fi
	stop_background
}

in_tmux() {
	tmux -u -f /dev/null -S socket "$@" 3>&-
}

# in_terminal COMMAND...: in a new one of 80 by 24. When the command ends, it shows "exit N".
in_terminal() {
	window=w$((++windows))
	# shellcheck disable=SC2016
	in_tmux new-session -d -s "$window" -x 80 -y 24 -c "$PWD" \
		bash -c 'trap : INT; TERM=screen-256color "$@"; echo "exit $?"; read -r' - "$@"
}

explore() {
	in_terminal flameagent explore "$@"
	sees 'q quit'
}

# Each is a key by tmux's name, or else text.
press() {
	in_tmux send-keys -t "$window" -- "$@"
}

# click COLUMN ROW [BUTTON]: counted from 1. The buttons are 0 left, 2 right, 64 and 65 the wheel.
click() {
	local at
	printf -v at '%x %x' $((32 + $1)) $((32 + $2))
	# shellcheck disable=SC2086
	in_tmux send-keys -t "$window" -H 1b 5b 4d "$(printf %x $((32 + ${3:-0})))" $at
	((${3:-0} >= 64)) || in_tmux send-keys -t "$window" -H 1b 5b 4d 23 "${at% *}" "${at#* }"
}

# Reads the screen into $screen, with / before and after each row.
look() {
	screen=/$(in_tmux capture-pane -p -t "$window" "$@")/
	screen=${screen//$'\n'//}
}

# shows REGEX...: all match one look at the screen, but for those behind a !, which must not.
shows() {
	local pattern
	look "${look_options[@]}"
	for pattern in "$@"; do
		if [[ $pattern == '!'* ]]; then
			[[ ! $screen =~ ${pattern:1} ]] || return
		else
			[[ $screen =~ $pattern ]] || return
		fi
	done
}

# As `eventually shows`, but it looks more often, and prints the screen if it gives up.
sees() {
	local deadline=$((SECONDS + 60))
	until shows "$@"; do
		((SECONDS < deadline)) ||
			fail "never saw: ${*@Q}"$'\n'"$(in_tmux capture-pane -p -t "$window")" || return
		sleep 0.005
	done
}

# The same with the escape sequences of colours and attributes.
sees_styled() {
	local look_options=(-e)
	sees "$@"
}

# is_on NAME: the status row says that the cursor is on it.
is_on() {
	sees "\)(, self [0-9.]+%)?  $1 " "${@:2}"
}

# after KEYS REGEX...: KEYS are split at spaces.
after() {
	local keys
	read -ra keys <<<"$1"
	press "${keys[@]}"
	sees "${@:2}"
}

# goes KEYS NAME [REGEX...]
goes() {
	local keys
	read -ra keys <<<"$1"
	press "${keys[@]}"
	is_on "${@:2}"
}

resize() {
	in_tmux resize-window -t "$window" -x "$1" -y "$2"
}

# has_modes ALTERNATE_SCREEN,CURSOR,MOUSE,KEYPAD: each 0 or 1.
has_modes() {
	[[ $(in_tmux display-message -p -t "$window" \
		'#{alternate_on},#{cursor_flag},#{mouse_any_flag},#{keypad_cursor_flag}') == "$1" ]]
}
