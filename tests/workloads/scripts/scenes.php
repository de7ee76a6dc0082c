<?php
// usage: scenes.php SCENE[,SCENE...] CPU_SECONDS
// Each scene spins at the end of a chain of calls, and writes PHP's own backtrace to SCENE.trace.

function now() {
	$usage = getrusage();
	return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'] + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

// A frame of the backtrace has its caller's line.
function write_trace($scene) {
	$text = '';
	$name = '{main}';
	foreach (array_reverse(array_slice(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS), 1)) as $call) {
		$text .= $name . ':' . ($call['line'] ?? '') . "\n";
		$name = (isset($call['class']) ? $call['class'] . '::' : '') . $call['function'];
	}
	file_put_contents("$scene.trace", $text);
}

function spin($seconds, $scene = null) {
	if ($scene) write_trace($scene);
	$finish = now() + $seconds;
	while (now() < $finish) {
		for ($i = $sum = 0; $i < 100000; $i++) $sum = ($sum * 31 + $i) % 65521; // the hot line
	}
	return $sum ?? 0;
}

class Kiln {
	static function light($seconds) { (new Kiln)->fire($seconds); }
	function fire($seconds) { spin($seconds, 'method'); }
}

function method($seconds) { Kiln::light($seconds); }

function descend($depth, $seconds) {
	if ($depth > 1) descend($depth - 1, $seconds);
	else spin($seconds, 'recursion');
}

function recursion($seconds) { descend(2000, $seconds); }

function callback($seconds) {
	array_map(function ($part) {
		spin($part, 'callback');
	}, [$seconds]);
}

function produce($seconds) { yield spin($seconds, 'generator'); }
function generator($seconds) { foreach (produce($seconds) as $_); }

function in_fiber($seconds) { spin($seconds, 'fiber'); }
function fiber($seconds) { (new Fiber('in_fiber'))->start($seconds); }

function sixty($seconds) { spin($seconds * 0.6); }
function thirty($seconds) { spin($seconds * 0.3); }
function ten($seconds) { spin($seconds * 0.1); }
function shares($seconds) { sixty($seconds); thirty($seconds); ten($seconds); }

function nap($seconds) { usleep((int)($seconds * 1e6)); }
function stuck() { touch('stuck'); sleep(600); }

if (PHP_SAPI == 'cli') foreach (explode(',', $argv[1]) as $scene) $scene((float)$argv[2]);
