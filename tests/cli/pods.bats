# The names of Kubernetes pods, on a node that is made up of cgroups and a private /var/log.
# shellcheck disable=SC2154,SC2016 # the helpers set variables; scripts expand their own
load common
load push_server

POD=11111111-2222-3333-4444-555555555555
ID=$(printf 'c0ffee%058d' 7)

teardown() {
	stop_background
	[[ ! ${cgroup:-} ]] || eventually find "$cgroup" -depth -type d -delete
}

# start_pod: a busy container below $cgroup, in the layout of containerd's own unit.
start_pod() {
	local folder=$cgroup/containerd.service/kubepods-pod${POD//-/_}.slice:cri-containerd:$ID
	mkdir -p "$folder"
	background sh -c 'echo $$ >"$0/cgroup.procs" && while :; do :; done' "$folder"
	eventually grep -q "$ID" "/proc/$pid/cgroup"
}

# on_node SCRIPT: runs it with a /var/log of its own. `link` names the container, and `profile` samples it.
on_node() {
	unshare --mount true || skip "needs mount namespaces"
	export POD ID pid FLAMEAGENT
	export -f eventually is_sampling fail
	timeout 60 unshare --mount bash -ec '
		mount -t tmpfs none /var/log
		mkdir -p /var/log/containers /var/log/pods/{shop_cart-7d9f8b6c5d-x9k2l_$POD,"a;b_c_$POD"}
		link() { ln -s nowhere "/var/log/containers/cart-7d9f8b6c5d-x9k2l_shop_web-app-$ID.log"; }
		profile() { "$FLAMEAGENT" attach "$pid" -o pod.pb.gz "$@" 2>log; }
		'"$1" || fail "$(cat log)"
	flameagent convert pod.pb.gz --group-by namespace,workload,pod_name,container_name -o pod.folded
}

NAMED='^shop;cart;cart-7d9f8b6c5d-x9k2l;web-app;'

@test "a pod's samples have its names, and are pushed as its workload" {
	need_root
	new_cgroup "pods-$$"
	start_pod
	on_node 'link; profile -d 1'
	within "$(share pod.folded "$NAMED")" 100 100

	start_server
	flameagent push --push "$url" pod.pb.gz
	requests -e 'map(.labels | [.namespace, .service_name]) == [["shop", "cart"]]'
}

@test "a log that is linked after the first samples still names them" {
	need_root
	new_cgroup "pods-$$"
	start_pod
	on_node '"$FLAMEAGENT" attach "$pid" -o pod.pb.gz 2>log &
		eventually is_sampling $!; sleep 2; link; kill -TERM $!; wait $!'
	within "$(share pod.folded "$NAMED")" 100 100
}

@test "without the kubelet's folders, one warning says what to mount" {
	need_root
	new_cgroup "pods-$$"
	start_pod
	on_node 'rm -r /var/log/*; profile -d 1'
	[[ $(grep -c 'cannot list /var/log/pods .* mount the node' log) == 1 ]]
}

@test "a log folder that hangs costs only the names" {
	need_root
	[[ -w /dev/fuse ]] || skip "needs FUSE"
	export ASAN_OPTIONS=detect_leaks=0 # its check would wait for a thread that hangs on the mount
	new_cgroup "pods-$$"
	start_pod
	on_node 'exec 9<>/dev/fuse
		mount -ic -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 mute /var/log/pods
		profile -d 2'
	grep -q 'cannot list /var/log/pods (no answer)' log
	(($(total pod.folded) > 0))
}
