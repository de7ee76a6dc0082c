# The image under podman, with the rights and mounts that the DaemonSet gives it.
# shellcheck disable=SC2154 # the helpers set variables
load ../cli/common
load ../cli/push_server

POD=11111111-2222-3333-4444-555555555555
POD_NAME=cart-7d9f8b6c5d-x9k2l

podman() {
	command podman --cgroup-manager cgroupfs --events-backend none --runtime crun "$@"
}

# Another user's container, whose program is private, in the places where a kubelet would put it.
setup_file() {
	[[ $FLAMEAGENT_GUEST ]] || fail "run this through make test-image"
	for folder in /var/lib /var/log /var/cache /dev/shm; do
		mount -t tmpfs none "$folder"
	done
	mkdir -p /var/lib/flameagent /var/cache/flameagent /var/log/containers "/var/log/pods/shop_${POD_NAME}_$POD"
	podman load -q -i "${FLAMEAGENT%/*}/flameagent-image.tar"
	IMAGE=$(awk '$1 == "image:" { print $2 }' "$ROOT/container/daemonset.yaml")
	export IMAGE

	install -m 700 -o 1234 "${FLAMEAGENT%/*}/workloads/deep" /tmp/deep
	id=$(podman run -d --name cart --pull never --network none --user 1234 --cgroup-parent "/kubepods/pod$POD" \
		-v /tmp/deep:/app/deep:ro --entrypoint /app/deep "$IMAGE" 50 1000 3>&-)
	ln -s nowhere "/var/log/containers/${POD_NAME}_shop_web-$id.log"
}

teardown_file() {
	podman rm -f -t 0 cart
}

# [network=host] as_daemonset IMAGE ARG...
as_daemonset() {
	local manifest=$ROOT/container/daemonset.yaml mounts
	mapfile -t mounts < <(sed -nE 's/.*mountPath: ([^,]*), readOnly.*/-v=\1:\1:ro/p; s/.*mountPath: ([^,]*)}/-v=\1:\1/p' "$manifest")
	podman run --rm --pull never --network "${network:-none}" --pid host --cgroupns private --memory 512m \
		--read-only --read-only-tmpfs=false --security-opt no-new-privileges --cap-drop all \
		--cap-add "$(sed -n 's/ *add: \[\(.*\)\]/\1/p' "$manifest" | tr -d ' ')" "${mounts[@]}" "$@"
}

@test "the daemon names another container's frames and pod, and the kernel's frames" {
	as_daemonset "$IMAGE" daemon --engine bpf --interval 5s -d 15
	as_daemonset "$IMAGE" query --from -1h --group-by namespace,workload,pod_name,container_name,cgroup -o - >all.folded
	grep '^shop;' all.folded >cart.folded
	within "$(share cart.folded "^shop;cart;$POD_NAME;web;/kubepods/.*;main;descend.*;spin")" 80 100
	grep -q ';do_syscall_64_\[k\]' all.folded
}

@test "the image has what --push and --listen load" {
	start_server
	network=host as_daemonset "$IMAGE" daemon --dir /var/lib/flameagent/pushed --interval 2s -d 15 \
		--push "$url" --label host=node1 --listen 127.0.0.1:7117
	requests -e 'any(.labels == {"__name__": "process_cpu", "host": "node1", "namespace": "shop", "service_name": "cart"})'
}
