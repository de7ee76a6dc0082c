# The runtimes of Debian 12 and 13 on arm64, running before we attach.
# shellcheck disable=SC2016
load ../cli/common
load arm64

scripts_in() {
	cp "$WORKLOADS"/scripts/scenes.* "$WORKLOADS/chains.py" .
	in_guest "$@" <<-'END'
		start started python3 -IS -uc 'import sys; sys.path.append("."); import asyncio, runpy; print("started")
		runpy.run_path("chains.py", run_name="__main__")' callback 600 && PROGRAMS=1 sample python 2
		start callback.trace ruby --disable-gems scenes.rb callback 600 && sample ruby 2
		start callback.trace /usr/bin/php8.? -n scenes.php callback 600 && sample php 2
		start callback.trace perl scenes.pl callback 600 && sample perl 2
		start stuck ruby --disable-gems scenes.rb stuck 0 && sleep 2
		flameagent attach --off-cpu -o "$here/stuck.folded" $target 1
	END
	holds python.folded ';spin ' '^python3;_start;.*;callback \(chains.py\);.*key \(chains.py\);spin '
	holds ruby.folded . '^ruby;_start;.*callback \(scenes.rb\);.*;rb_yield;block \(2 levels\) in [^;]*;[^;]*spin ' 95
	holds php.folded . ';_start;.*;callback \([^;]*\);array_map;.*;\{closure[^;]*;spin ' 95
	holds perl.folded . '^perl;_start;.*;main::callback [^;]*;.*;main::__ANON__ [^;]*;main::spin ' 95
	holds stuck.folded '^ruby' 'stuck \(scenes.rb\)' 30
}

@test "Python, Ruby, PHP and Perl of Debian 12" {
	scripts_in bookworm 6.1
}

@test "Python, Ruby, PHP and Perl of Debian 13" {
	scripts_in trixie 6.12
}

node_in() {
	cp "$WORKLOADS/v8/scenes.js" .
	in_guest "$@" <<-'END'
		start ready node scenes.js mixed && sample mixed 8
		start ready node scenes.js calls && sample calls 3
	END
	holds mixed.folded 'scenes\.js' '^[^;]*;_start;.*Builtins_JSEntry'
	holds mixed.folded ';compare ' ';sorts [^;]*;Builtins_ArrayPrototypeSort;(Builtins_[A-Za-z]*;)+compare ' 90
	holds mixed.folded ';matches ' ';matches [^;]*;(Builtins_[A-Za-z]*;)+RegExp: \(a\|b\)' 50
	holds mixed.folded ';imported ' ';crosses [^;]*;.*;imported ' 90
	holds calls.folded ';spin ' ';outer [^;]*;middle [^;]*;spin ' 90
}

@test "node 18" {
	node_in bookworm 6.1
}

@test "node 20" {
	node_in trixie 6.12
}

# java_in ROOT SERIES JDK
java_in() {
	javac -d . "$WORKLOADS"/hotspot/{Recursion,Compile,Calls,Polls,Throws}.java
	cp "$WORKLOADS/hotspot/Split.java" .
	echo "$3" >release
	in_guest "$1" "$2" <<-'END'
		java=(/usr/lib/jvm/java-$(cat release)-openjdk-arm64/bin/java -XX:-UsePerfData -Xmx256m)
		start started "${java[@]}" Recursion 2000 && sample deep 3 -F 19 --group-by thread
		start started "${java[@]}" -Xbatch -XX:-Inline -XX:CompileCommand=exclude,Calls::interpreted Calls
		sample calls 4 --group-by thread
		java_c1=("${java[@]}" -Xbatch -XX:-Inline -XX:TieredStopAtLevel=1)
		start started "${java_c1[@]}" Polls && sample polls 4 -F 499 --group-by thread
		start started "${java_c1[@]}" Throws && sample throws_c1 4 -F 499 --group-by thread
		start started "${java[@]}" -Xbatch -XX:-Inline -XX:-TieredCompilation Throws
		sample throws_c2 4 -F 499 --group-by thread
		start started "${java[@]}" Compile -d /tmp Split.java && sample javac 20 --group-by thread
	END
	fold_recursion 'Recursion[.]descend' deep.folded >short.txt
	holds short.txt '^main;.*spin' ';JavaMain;.*;Recursion.main;descend[*]2000;Recursion.spin' 95
	holds calls.folded '^main;' ';JavaMain;.*;Calls.main(;|$)' 98
	holds polls.folded '^main;' ';Polls.main;Polls.spin|^main;.truncated' 100
	holds throws_c1.folded 'unwind_exception' ';Throws.main;Throws.round;' 95
	holds throws_c2.folded 'ExceptionBlob' ';Throws.main;Throws.round;|^main;.truncated' 100
	holds javac.folded '^main;' ';JavaMain;.*;Compile.main(;|$)' 98
}

@test "JDK 17" {
	java_in bookworm 6.1 17
}

@test "JDK 21" {
	java_in trixie 6.12 21
}

@test "JDK 25" {
	java_in trixie 6.12 25
}
