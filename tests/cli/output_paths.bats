# Where an output may land: links, pipes and descriptors, and folders shared with other users.
load common

INVOKER=4201
STRANGER=4202

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	echo 'main;work 3' >in.folded
	mkdir -m 1777 shared
	mkdir private
	echo old >private/file
}

write() {
	SUDO_UID=$INVOKER SUDO_GID=$INVOKER flameagent convert -q in.folded --format folded -o "$1"
}

# link_of UID TARGET NAME
link_of() {
	ln -s "$2" "$3"
	chown -h "$1" "$3"
}

@test "another user's link in a shared folder is refused, wherever in the path" {
	need_root
	mkdir -m 777 open
	install -d -o $STRANGER shared/theirs
	link_of $STRANGER ../private/file shared/file
	link_of $STRANGER ../private/file open/file
	link_of $STRANGER ../private/new shared/dangling
	link_of $STRANGER ../private shared/folder
	link_of $STRANGER ../../private shared/theirs/folder
	link_of $INVOKER shared/file mine
	for path in shared/{file,dangling,folder/file,theirs/folder/file} open/file mine; do
		refuses 1 "cannot write $path: the link .* belongs to user $STRANGER" write "$path"
	done
	echo 'ProxyCommand false' >ssh_config
	refuses 1 "belongs to user $STRANGER" flameagent gather --ssh-config ssh_config -o shared/folder/new a
	refuses 1 "belongs to user $STRANGER" flameagent daemon --dir shared/folder/new --pid $$ -d 1
	[[ $(ls private) == file && $(<private/file) == old ]]
}

@test "another user's pipe in a shared folder is refused, and their file lends no mode" {
	need_root
	mkfifo shared/pipe
	install -m 666 in.folded shared/file
	chown $STRANGER shared/pipe shared/file
	refuses 1 "belongs to user $STRANGER" write shared/pipe
	umask 022
	write shared/file
	[[ $(stat -c '%u %a' shared/file) == "$INVOKER 644" ]]
}

@test "the links of the invoker and of a folder's owner are followed" {
	need_root
	install -d -m 1777 -o $STRANGER theirs
	link_of $INVOKER ../private/file shared/file
	link_of $STRANGER "$PWD/private" theirs/folder
	chmod 600 private/file
	write shared/file
	write theirs/folder/new
	cmp in.folded private/file
	cmp in.folded private/new
	[[ -L shared/file && $(stat -c '%u %a' private/file) == "$INVOKER 600" ]]
}

@test "pipes and descriptors are written in place" {
	write /dev/stdout | cmp in.folded
	write /dev/fd/5 5>>private/file
	[[ $(<private/file) == $'old\nmain;work 3' ]]
	mkfifo shared/pipe
	background write shared/pipe
	cmp in.folded shared/pipe
	write /dev/null
}

@test "a path that leads nowhere says why" {
	ln -s loop loop
	refuses 1 'Too many levels' write loop
	refuses 1 'Not a directory' write in.folded/file
	refuses 1 'Is a directory' write private/
	refuses 1 'No such file.*choose a folder' write missing/
}
