# make image         build/flameagent-image.tar, an OCI image made with no registry
# make test-image    as root: run it under podman in a QEMU guest, with the DaemonSet's rights

IMAGE := $(BUILD)/flameagent-image.tar

.PHONY: image test-image

image: $(BINARY)
	@scripts/packages check image
	@container/build-image $(BINARY) $(IMAGE)

test-image: image $(BUILD)/workloads/deep
	@scripts/packages check test-image
	$(VM_RUN) 6.1 bats $(VM_BATS_OPTIONS) tests/vm/image.bats
