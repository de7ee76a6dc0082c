# The check that every version of Python must pass: `load python`, after `load common`.
# shellcheck disable=SC2154 # common.bash sets $pid

# chains FILE: the same stacks with only the frames of chains.py, and without their paths.
chains() {
	awk -F';' '{ count = $NF; sub(/.* /, "", count); sub(/ [0-9]+$/, ""); chain = ""
		for (i = 2; i <= NF; i++)
			if ($i == "[truncated]" || sub(/ \((.*chains\.py|<string>)/, "", $i) && sub(/\)$/, "", $i))
				chain = chain ";" $i
		print substr(chain, 2), count }' "$1"
}

# All the samples under `scene` have the chain given, or a start of it.
assert_chain() {
	local all
	all=$(total out.chains "^(<module>;main;)?$1(;|$)")
	((all > 50)) || fail "$1: only $all samples"
	within "$(total out.chains "^<module>;main;$2$")" $((all * 90 / 100)) "$all"
}

check_version() {
	local python=$1 class='' local=''
	if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
		class='Kiln\.' local='callback\.<locals>\.'
	fi

	flameagent run -o out.folded "$python" "$WORKLOADS/chains.py" method,callback,generator,coroutine,reuse 0.15
	chains out.folded >out.chains
	assert_chain method "method;${class}__init__;${class}fire;spin"
	assert_chain callback "callback;${local}key;spin"
	assert_chain generator "generator;produce;spin"
	assert_chain coroutine "coroutine;outer;inner;spin"
	assert_chain reuse "reuse;gen_[^;]*;spin"
	for name in a b é 窯; do
		within "$(total out.chains ";gen_$name;")" 20 70
	done
	[[ $(total out.folded '_PyEval_EvalFrameDefault.*chains\.py|chains\.py.*_PyEval_EvalFrameDefault') == 0 ]]

	# Before 3.11 this stack is too large to copy, so the first walk into each library is cut.
	flameagent run -o out.folded --max-depth 65536 "$python" "$WORKLOADS/chains.py" recursion 0.4
	chains out.folded | awk '/;spin / && !/^\[truncated\]/ { whole += $NF; count = $NF
		if (/^<module>;main;recursion;descend/ && gsub(/;descend/, "") == 5000) exact += count }
		END { print whole, exact; exit !(whole > 250 && exact >= 0.99 * whole) }'

	flameagent run -o out.folded --lines "$python" "$WORKLOADS/chains.py" compress 0.1
	local line
	line=$(grep -n 'zlib.compress(' "$WORKLOADS/chains.py" | cut -d: -f1)
	(($(total out.folded ";compress \([^;]*chains\.py:$line\);(.*;)?deflate") > 30))
}

check_thread_names() {
	local name
	flameagent run --group-by thread -o out.folded "$1" "$WORKLOADS/chains.py" named 0.05
	for name in plain crowded looked_at a_name_that_Linux_would_cut,_窯; do
		(($(total out.folded "^$name;.*;spin ") >= 25))
	done
}

check_deadlock() {
	background "$1" "$WORKLOADS/chains.py" deadlock 0
	eventually test -e stuck
	eventually all_asleep "$pid"
	flameagent attach --off-cpu "$pid" 0.3 --group-by thread -o out.folded
	chains out.folded >out.chains
	(($(total out.chains '^left;take_both$') >= 290000))
	(($(total out.chains '^right;take_both$') >= 290000))
	(($(total out.chains '^<module>;main;deadlock$') >= 290000))
	(($(total out.folded '^left_hand_of_darkness;.*;left \(.*;take_both \(.*futex') >= 290000))
	(($(total out.folded '^правая;.*;right \(.*;take_both \(.*futex') >= 290000))
}
