#!/usr/bin/env bats
# shellcheck disable=SC2016

load common

PREFIX=$BATS_FILE_TMPDIR/prefix

# The clone's own Makefile installs the binary under test: building another would take minutes.
make_in_clone() {
	make -s -C "$BATS_FILE_TMPDIR/clone" -o "$FLAMEAGENT" BINARY="$FLAMEAGENT" "$@"
}

setup_file() {
	git clone -q "$ROOT" "$BATS_FILE_TMPDIR/clone" 2>/dev/null ||
		cp -r "$ROOT" "$BATS_FILE_TMPDIR/clone"
	make_in_clone install PREFIX="$PREFIX"
}

@test "the installed binary profiles a command with no checkout in reach" {
	need_root
	unshare -m sh -c 'mount -t tmpfs none "$1" && "$2" run -o dd.svg -- \
		dd if=/dev/zero of=/dev/null bs=64k count=50000' - "$ROOT" "$PREFIX/bin/flameagent"
	grep -q read dd.svg
}

@test "the unit names the installed binary, and uninstall leaves nothing" {
	make_in_clone install DESTDIR="$PWD/stage" PREFIX=/opt/fa
	grep -q '^ExecStart=/opt/fa/bin/flameagent daemon' stage/opt/fa/lib/systemd/system/flameagent.service
	make_in_clone uninstall DESTDIR="$PWD/stage" PREFIX=/opt/fa
	[[ -z $(find stage -type f) ]]
}

@test "the package has the binary's version" {
	[[ $(head -n 1 "$ROOT/debian/changelog") == "flameagent ($(flameagent --version | cut -d' ' -f2))"* ]]
}

@test "the man page formats without warnings and has every option" {
	need man
	MANWIDTH=200 LC_ALL=C.UTF-8 man --warnings -l "$PREFIX/share/man/man1/flameagent.1" >page 2>warnings
	[[ ! -s warnings ]]
	grep -qxE ' +-F, --frequency HZ' page
	for command in run daemon query gather explore; do
		options=$(flameagent "$command" --help | grep -oE -- '--[a-z-]+')
		for option in $options; do
			grep -qe "$option" page || fail "no $option"
		done
	done
}

@test "bash completes commands, options and choices" {
	completes() {
		COMP_WORDS=(flameagent "$@") COMP_CWORD=$#
		_flameagent || true
		echo "${COMPREPLY[*]}"
	}
	# shellcheck source=/dev/null
	. "$PREFIX/share/bash-completion/completions/flameagent"
	[[ $(completes que) == query ]]
	[[ $(completes query --vers) == --versus ]]
	[[ $(completes convert --format p) == pprof && $(completes top --theme = d) == dark ]]
	[[ $(completes convert some-file) == '' ]]
}

@test "fish completes commands, options and choices" {
	need fish
	completes() {
		HOME=$PWD fish -N -c "source $PREFIX/share/fish/*/flameagent.fish; complete -C 'flameagent $1'"
	}
	[[ $(completes que) == query$'\t'* && $(completes 'query --vers') == --versus$'\t'* ]]
	[[ $(completes 'convert --format pp') == pprof* ]]
}

@test "zsh completes commands, options and choices" {
	need zsh
	cat >type.zsh <<-'END'
		zmodload zsh/zpty
		zpty shell zsh -f
		zpty -w shell "fpath+=$1; autoload compinit; compinit -u -D; flameagent() { print -r \"<\$*>\"; }"
		zpty -w shell $'flameagent que\t--vers\t1d --format pp\t'
		zpty -r shell printed '*<q*>*'
		print -r $printed
	END
	run -0 timeout 60 zsh -f type.zsh "$PREFIX/share/zsh/site-functions"
	[[ $output == *'<query --versus=1d --format pprof>'* ]]
}
