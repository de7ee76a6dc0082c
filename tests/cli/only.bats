#!/usr/bin/env bats
# --only. The tests of each language use it on real profiles.
# shellcheck disable=SC2154 # bats sets $stderr

load common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cat >in.folded <<-'END'
		[truncated];run_[j];fold_[i];malloc;sbrk_[i] 4
		main;Py_RunMain;work (app.py);PyUFunc_Reduce;key (app.py:7);read;vfs_read_[k];rw_verify_[i] 2
		main;idle 1
	END
}

only() {
	flameagent convert -q in.folded -o - --only "$@"
}

@test "--only keeps the frames of a kind, with those inlined into them, and all of the time" {
	[[ $(only managed) == $'[hidden] 1\n[truncated];run_[j];fold_[i] 4\nwork (app.py);key (app.py:7) 2' ]]
	[[ $(only kernel) == $'[hidden] 1\n[truncated] 4\nvfs_read_[k];rw_verify_[i] 2' ]]
	[[ $(only native) == $'[truncated];malloc;sbrk_[i] 4\nmain;Py_RunMain;PyUFunc_Reduce;read 2\nmain;idle 1' ]]
	[[ $(only native,kernel --only managed) == "$(cat in.folded)" ]]
}

@test "--only keeps a wait's state, and keeps its waker apart" {
	echo 'take (a.py);read;[blocked];[woken by];give (b.py);write 5' >in.folded
	[[ $(only managed) == 'take (a.py);[blocked];[woken by];give (b.py) 5' ]]
}

@test "--focus and --root-at see the frames that --only drops" {
	[[ $(only managed --focus vfs_read) == 'work (app.py);key (app.py:7) 2' ]]
	[[ $(only managed --root-at malloc --reverse) == 'fold_[i];run_[j];[truncated] 4' ]]
	[[ $(only managed --root-at fold) == 'fold_[i] 4' ]]
}

@test "--only refuses an unknown kind, and warns of one that is absent" {
	refuses 2 "--only.*'python'.*managed" only python
	refuses 2 '--only' only ''
	echo 'main;idle 1' >in.folded
	run -0 --separate-stderr flameagent convert in.folded -o - --only managed
	[[ $stderr == *'--only: no frame is of that kind'* ]]
}
