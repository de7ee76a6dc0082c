#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats and common.bash set them
# --source-maps, on what tsc and esbuild make of tests/workloads/typescript.

load common

BIN=$ROOT/node_modules/.bin
BUILT=$BATS_FILE_TMPDIR

# Each function of shapes.ts, and its line.
SHAPES='#hidden 41
(anonymous) 63
Ledger 33
afterEmoji 62
arrow 12
asyncArrow 19
bareArrow 17
create 45
declared 4
expression 21
field 31
generator 25
generic 8
get balance 49
method 37
property 55
shorthand 56
typedArrow 14
withCallback 61'

bundle() {
	"$BIN/esbuild" "$BUILT/src/main.ts" --bundle --minify --platform=node --log-level=error "$@"
}

# record SCRIPT PROFILE. Without inlining, every function has samples.
record() {
	node --no-opt --cpu-prof --cpu-prof-interval=100 --cpu-prof-dir="$(dirname "$2")" \
		--cpu-prof-name="$(basename "$2")" "$1" 30
}

setup_file() {
	command -v node >/dev/null && [[ -x $BIN/esbuild ]] || return 0
	cp -r "$WORKLOADS/typescript" "$BUILT/src"
	bundle --sourcemap --outfile="$BUILT/app/min.js"
	record "$BUILT/app/min.js" "$BUILT/min.cpuprofile"
}

setup() {
	need node "$BIN/esbuild" "$BIN/tsc"
	cd "$BATS_TEST_TMPDIR" || return

	# A copy of the bundle for --symfs, which a test may change.
	APP=root$BUILT/app
	mkdir -p "$APP"
	cp "$BUILT"/app/* "$APP"
	cp "$BUILT/min.cpuprofile" .
	chmod -R a+rX root
}

# shapes_in FOLDED: as $SHAPES has them.
shapes_in() {
	tr ';' '\n' <"$1" | sed -nE 's|^([^<].*) /.*/src/shapes\.ts:([0-9]+):[0-9]+_.*|\1 \2|p' |
		grep -vx '(anonymous) 1' | LC_ALL=C sort -u
}

# maps_all ARGUMENT...
maps_all() {
	run -0 --separate-stderr flameagent convert -q --source-maps -o out.folded "$@"
	[[ -z $stderr ]] || fail "$stderr"
	diff <(echo "$SHAPES") <(shapes_in out.folded)
}

# stays_unmapped REGEX: with one such warning.
stays_unmapped() {
	refuses 0 "warning: not source-mapped: .*$1" \
		flameagent convert -q --source-maps --symfs root -o out.folded min.cpuprofile
	flameagent convert -q -o plain.folded min.cpuprofile
	cmp plain.folded out.folded
}

refer_to() {
	sed -i "s|sourceMappingURL=.*|sourceMappingURL=$1|" "$APP/min.js"
}

@test "a minified bundle shows its sources' names, and only on request" {
	maps_all min.cpuprofile
	grep -q "round $BUILT/src/main.ts:12:10_\[j\];declared [^;]*;burn $BUILT/src/main.ts:6:10" out.folded
	flameagent convert -q -o plain.folded min.cpuprofile
	[[ -z $(shapes_in plain.folded) ]]
}

@test "tsc's output shows the lines of the TypeScript" {
	"$BIN/tsc" --noCheck --target es2022 --module commonjs --lib es5 --typeRoots none \
		--inlineSourceMap --outDir out "$BUILT/src/main.ts"
	record out/main.js ./tsc.cpuprofile
	maps_all tsc.cpuprofile
}

@test "a trace and a V8 log are mapped" {
	node -e 'const cpuProfile = JSON.parse(fs.readFileSync("min.cpuprofile"));
		console.log(JSON.stringify([{ name: "CpuProfile", ph: "I", pid: 1, tid: 1, ts: 0,
			args: { data: { cpuProfile } } }]))' >trace.json
	maps_all trace.json

	node --prof --no-logfile-per-isolate --logfile=v8.log "$BUILT/app/min.js" 50
	flameagent convert -q --source-maps -o out.folded v8.log
	grep -q "burn $BUILT/src/main.ts:6:10" out.folded
}

@test "a map is found with no comment, through a link, and as a section of an index map" {
	sed -i '/sourceMappingURL/d' "$APP/min.js"
	maps_all --symfs root min.cpuprofile

	echo "{\"version\": 3, \"sections\": [{\"offset\": {\"line\": 0, \"column\": 0},
		\"map\": $(<"$APP/min.js.map")}]}" >root/index.map
	ln -sf /index.map "$APP/min.js.map"
	maps_all --symfs root min.cpuprofile
}

@test "a map that is damaged, missing, huge or no file gives one warning and the unmapped names" {
	truncate -s 1000 "$APP/min.js.map"
	stays_unmapped 'min.js.map: the JSON is cut short'
	truncate -s 257M "$APP/min.js.map"
	stays_unmapped 'min.js.map: past the limit of 256 MiB'
	rm "$APP/min.js.map"
	stays_unmapped 'min.js.map: cannot open: No such file'
	mkfifo "$APP/min.js.map"
	stays_unmapped 'min.js.map: cannot open'
	refer_to 'data:application/json;base64,e3*0'
	stays_unmapped 'its inline map: damaged base64'
	refer_to http://127.0.0.1/min.js.map
	stays_unmapped 'nothing is fetched'
	rm "$APP/min.js"
	stays_unmapped 'min.js: cannot open: No such file'
}

@test "a script that has changed since it ran gives no wrong names" {
	bundle --sourcemap --banner:js='// A new first line.' --outfile="$APP/min.js"
	stays_unmapped 'has it changed'
}

@test "no link or URL leads out of --symfs" {
	mv "$APP/min.js.map" outside.map
	ln -s "$PWD/outside.map" "$APP/min.js.map"
	stays_unmapped 'No such file'
	refer_to "$(realpath --relative-to="$APP" outside.map)"
	stays_unmapped 'No such file'
}

@test "root reads no map that the owner of the recording or of the script could not" {
	need_uid_0
	mkdir -m 700 root/private
	cp "$APP/min.js.map" root/private/open.map
	for owned in min.cpuprofile "$APP/min.js"; do
		cp --remove-destination root/private/open.map "$APP/min.js.map"
		chown nobody "$owned"
		maps_all --symfs root min.cpuprofile
		chmod 640 "$APP/min.js.map"
		stays_unmapped 'min.js.map: the profiled user may not read it'
		ln -sf /private/open.map "$APP/min.js.map"
		stays_unmapped 'min.js.map: the profiled user may not read it'
		chown root "$owned"
		maps_all --symfs root min.cpuprofile
	done
}

# The process of the live tests, as another user and from a folder that this user can reach.
start_as_nobody() {
	OPEN=$(mktemp -d /tmp/source-maps.XXXXXX)
	cp "$BUILT"/app/* "$OPEN"
	chmod -R a+rX "$OPEN"
	background setpriv --reuid=nobody --regid=nogroup --groups=4242 node "$OPEN/min.js" 1e9
	await_cpu "$pid" 300
}

teardown() {
	stop_background
	[[ -z ${OPEN-} ]] || rm -r "$OPEN"
}

# sees REGEX: in a short capture of $pid.
sees() {
	flameagent attach -q --source-maps -F 499 -d 300ms -o out.folded "$pid" 2>warnings &&
		grep -qE "$1" out.folded
}

@test "run maps a minified bundle, and with --lines the running line" {
	need_root
	flameagent run -q --source-maps --lines -o out.folded -- node "$BUILT/app/min.js" 150
	grep -qE "declared [^;]*/src/shapes.ts:4:17 \([^;]*/src/shapes.ts:5\)[^;]*;burn [^;]*main.ts:6:10 \([^;]*main.ts:8\)" out.folded
	run -0 comm -13 <(echo "$SHAPES") <(sed 's/ ([^;]*:[0-9]*)//g' out.folded | shapes_in /dev/stdin)
	[[ -z $output ]] || fail "wrong names: $output"
}

@test "attach reads a map only if the process's user could" {
	need_root
	start_as_nobody
	chown :4242 "$OPEN/min.js.map"
	chmod 640 "$OPEN/min.js.map"
	eventually sees 'burn [^;]*/src/main.ts:6:10'

	chown :root "$OPEN/min.js.map"
	eventually sees 'min.js:1:'
	[[ $(grep -c 'min.js.map: the profiled user may not read it' warnings) == 1 ]]
	run -1 grep -E 'burn|\.ts' out.folded
}
