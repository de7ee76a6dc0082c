# make test-vm    as root: the sampler, whole-host profiling and the package, in QEMU guests

VM_KERNELS ?= 6.1 6.12
VM_RUN = FLAMEAGENT=$(abspath $(BINARY)) VM_SECONDS=3600 tests/vm/run

# The others compare with times that emulation cannot keep.
VM_SAMPLER_TESTS := max-depth|kernel frames|another event|stay out|descendants|--name|--cgroup|never wakes|map of (targets|waits)|cost no stack

.PHONY: test-vm

# A guest with systemd has no bats of its own, and finds this machine's under /mnt.
test-vm: $(BINARY) $(BUILD)/workloads/deep $(BUILD)/workloads/strain deb
	lintian --fail-on error,warning $(BUILD)/flameagent_*.deb
	@set -e; for kernel in $(VM_KERNELS); do \
		echo "Linux $$kernel"; \
		$(VM_RUN) $$kernel bats --tap --print-output-on-failure tests/vm/host.bats; \
		$(VM_RUN) $$kernel bats --tap --print-output-on-failure -f '$(VM_SAMPLER_TESTS)' \
			tests/cli/sampling.bats tests/cli/attach.bats tests/cli/off_cpu.bats; \
		$(VM_RUN) --systemd $$kernel /mnt/usr/bin/bats --tap tests/vm/service.bats; \
	done
