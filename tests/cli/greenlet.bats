#!/usr/bin/env bats
# Python frames under greenlet. GREENLET_PYTHON names another interpreter that has it.

load common

@test "a greenlet's frames lie above the switch that started it, at any nesting" {
	local python=${GREENLET_PYTHON:-/usr/bin/python3} depth
	need_root
	"$python" -c 'import greenlet' || skip "needs python3-greenlet"
	for depth in 0 1 2 5; do
		flameagent run -q -F 1999 --no-inline -o out.folded "$python" "$WORKLOADS/greenlets.py" "$depth" 0.3

		# A letter for each frame: nest, work, key, a bare loop, or a run of greenlet's own.
		awk -F';' '/;work \(/ && !/\[truncated\]/ { count = $NF; sub(/.* /, "", count); shape = ""
			for (i = 2; i <= NF; i++)
				if ($i ~ /^(nest|work|key) \(/) shape = shape substr($i, 1, 1)
				else if ($i ~ /^_PyEval_EvalFrameDefault/) shape = shape "L"
				else if ($i ~ /green/ && $i !~ /\.py\)/ && shape !~ /G$/) shape = shape "G"
			print shape, count }' out.folded >shapes

		(($(total shapes 'wk$') > 20)) || fail "depth $depth: $(cat shapes)"
		grep -Ev "^(L+G){$depth}nwk? " shapes >misplaced || true
		[[ ! -s misplaced ]] || fail "depth $depth: $(cat misplaced)"
	done
}
