# usage: scenes.pl SCENE[,SCENE...] CPU_SECONDS
# Each scene spins at the end of a chain of calls, and writes Perl's own backtrace to SCENE.trace.
# Only `thread` and `callback` load a module, so that a miniperl runs the others.

sub now { open(my $file, '<', '/proc/thread-self/schedstat'); (split ' ', <$file>)[0] / 1e9 }

# `caller` has a sub with its caller's line. An `eval` block is no frame of ours.
sub write_trace {
	my ($scene) = @_;
	my @calls;
	for (my $i = 1; my @call = caller($i); $i++) {
		unshift @calls, [@call] unless $call[3] eq '(eval)' && !defined $call[6];
	}
	open(my $file, '>', "$scene.trace");
	my $name = '(main)';
	for my $call (@calls) {
		print $file "$name:$call->[2]\n";
		$name = $call->[3];
	}
}

sub spin {
	my ($seconds, $scene) = @_;
	write_trace($scene) if $scene;
	my $finish = now() + $seconds;
	while (now() < $finish) {
		my $i = 0;
		$i++ while $i < 100000; # the hot line
	}
}

package Shop::Kiln {
	sub light { my $seconds = $_[1]; (bless {})->fire($seconds) }
	sub fire { for (1) { eval { main::spin($_[1], 'method') } } }
}

sub method { Shop::Kiln->light(@_) }

sub descend {
	my ($depth, $seconds) = @_;
	return spin($seconds, 'recursion') if $depth == 1;
	descend($depth - 1, $seconds);
}

sub recursion { descend(2000, @_) }

sub callback {
	my ($seconds) = @_;
	require List::Util;
	&List::Util::first(sub { spin($seconds, 'callback') }, 1);
}

sub sorted { my ($seconds) = @_; my @sorted = sort { spin($seconds, 'sorted'); $a <=> $b } 1, 2 }
sub string { my ($seconds) = @_; eval 'spin($seconds, "string")' }

sub in_thread { spin(@_) }
sub thread { require threads; threads->create(\&in_thread, @_)->join }

sub sixty { spin($_[0] * 0.6) }
sub thirty { spin($_[0] * 0.3) }
sub ten { spin($_[0] * 0.1) }
sub shares { sixty(@_); thirty(@_); ten(@_) }

sub reuse {
	for my $name (('gen_a', 'gen_b', "gen_\x{e9}", "gen_\x{7aaf}") x 5) {
		utf8::upgrade(my $source = "sub $name { spin(\@_) } 1");
		eval $source or die $@;
		&$name($_[0] / 20);
		delete $::{$name};
	}
}

sub nap { select(undef, undef, undef, $_[0]) }
sub stuck { open(my $file, '>', 'stuck'); sleep }

&$_($ARGV[1]) for split /,/, $ARGV[0];
