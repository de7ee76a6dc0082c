# make arm64         build/arm64/flameagent, against Debian 12's arm64 libraries, which it downloads
# make test-arm64    that binary in QEMU guests; ARM64_TESTS=sampler is the part that CI runs

ARM64_CC ?= aarch64-linux-gnu-gcc
ARM64_TESTS ?= sampler native runtimes

.PHONY: arm64 test-arm64

arm64:
	@scripts/packages check arm64
	@root=$$(tests/vm/prepare arm64-build) && $(MAKE) CC='$(ARM64_CC)' BUILD=$(BUILD)/arm64 \
		CPPFLAGS="--sysroot=$$root" LDFLAGS="-L$$root/usr/lib/aarch64-linux-gnu"

test-arm64: $(BINARY) arm64
	@BUILD=$(abspath $(BUILD)) BATS_TEST_TIMEOUT=1800 tests/run $(ARM64_TESTS:%=tests/vm/arm64_%.bats)
