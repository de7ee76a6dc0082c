# make test-vm    as root: the sampler, whole-host profiling and the package, in QEMU guests

VM_KERNELS ?= 6.1 6.12
VM_RUN = FLAMEAGENT=$(abspath $(BINARY)) VM_SECONDS=1800 tests/vm/run
VM_BATS_OPTIONS := --tap --timing --print-output-on-failure

.PHONY: test-vm

# A guest with systemd has no bats of its own, and finds this machine's under /mnt.
test-vm: $(BINARY) $(addprefix $(BUILD)/workloads/,deep split strain) deb
	lintian --fail-on error,warning $(BUILD)/flameagent_*.deb
	@status=0; for kernel in $(VM_KERNELS); do \
		echo "Linux $$kernel"; \
		$(VM_RUN) $$kernel bats $(VM_BATS_OPTIONS) tests/vm/sampler.bats tests/vm/host.bats || status=1; \
		$(VM_RUN) --systemd $$kernel /mnt/usr/bin/bats $(VM_BATS_OPTIONS) tests/vm/service.bats || status=1; \
	done; for kernel in 5.10 $(firstword $(VM_KERNELS)); do \
		echo "Linux $$kernel, without BPF"; \
		$(VM_RUN) $$kernel bats $(VM_BATS_OPTIONS) tests/vm/perf_host.bats || status=1; \
	done; exit $$status
