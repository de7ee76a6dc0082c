# The targets that check the project: test, test-python, test-verifier, lint, format and bench.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(filter-out %_test.c,$(wildcard tests/unit/*.c))

.PHONY: test test-python test-verifier test-programs lint format bench

$(BUILD)/libsupport.a: $(call objects,$(UNIT_SUPPORT))
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libsupport.a $(LIBRARY)
	@mkdir -p $(@D)
	$(call say,LINK) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka -ldw

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(call say,CC) $(CC) -D_GNU_SOURCE -O2 -pthread -o $@ $<

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --silent

test-programs: $(BINARY) $(UNIT_TESTS) node_modules/.package-lock.json

# TESTS=WORD runs only the test files whose paths hold that word.
test:
	@scripts/packages install build test
	@scripts/as-invoker $(MAKE) test-programs
	@BUILD=$(abspath $(BUILD)) tests/run $(TESTS)

test-python: $(BINARY)
	@BUILD=$(abspath $(BUILD)) tests/run tests/python/versions.bats

test-verifier: $(BINARY)
	@BUILD=$(abspath $(BUILD)) tests/run tests/vm/verifier.bats

# FILES=... checks or formats only those.
lint: $(SKELETONS) node_modules/.package-lock.json
	@C_FLAGS='$(C_DIALECT) $(WARNINGS)' BPF_FLAGS='$(BPF_CFLAGS)' scripts/lint $(FILES)

format:
	@clang-format -i $(filter %.c %.h %.cc,$(or $(FILES),$(shell git ls-files ':!tests/data')))

# With MAKEFLAGS, rustc would look for our job server.
bench: $(BINARY)
	@MAKEFLAGS= MFLAGS= BUILD=$(abspath $(BUILD)) python3 -B tests/bench/run.py $(BENCH)
