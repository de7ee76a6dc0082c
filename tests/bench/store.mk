# make soak    the daemon under every strain at once, for SOAK_SECONDS

SOAK_SECONDS ?= 1200

.PHONY: soak

$(BUILD)/store_fill: $(BUILD)/obj/tests/bench/store_fill.o $(LIBRARY)
	$(call say,LINK) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

test-programs bench: $(BUILD)/store_fill $(BUILD)/workloads/strain

soak: $(BINARY) $(BUILD)/workloads/strain
	@BUILD=$(abspath $(BUILD)) python3 -B tests/bench/soak.py $(SOAK_SECONDS)
