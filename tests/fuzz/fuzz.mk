# make fuzz              runs each tests/fuzz/NAME_fuzz.c under libFuzzer, ASan and UBSan
# make test-sanitized    in the same build, runs the unit tests and replays each target's seeds
#
# FUZZ='NAME...' picks targets, and FUZZ_SECONDS is the time for each. They start from the files in
# tests/data, and keep what they find in build/fuzz: corpus/NAME, NAME.log, and NAME-crash-*.

FUZZ_SECONDS ?= 300
FUZZ ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_SUPPORT := $(filter-out %_fuzz.c,$(wildcard tests/fuzz/*.c))
FUZZ_OPTIONS = -max_total_time=$(FUZZ_SECONDS) -max_len=65536 -timeout=25 -close_fd_mask=3 \
	-verbosity=0 -print_final_stats=1
# Unlike gcc, clang does not define __SANITIZE_ADDRESS__ by itself.
FUZZ_SETTINGS = BUILD=$(FUZZ_BUILD) CC=$(CLANG) SANITIZE=1 WERROR= \
	CPPFLAGS=-D__SANITIZE_ADDRESS__ CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link'
FUZZERS = $(FUZZ:%=$(FUZZ_BUILD)/%_fuzz)

.PHONY: fuzz sanitized-programs test-sanitized

sanitized-programs:
	@$(MAKE) $(FUZZ_SETTINGS) $(FUZZERS) $(UNIT_TESTS:$(BUILD)/%=$(FUZZ_BUILD)/%)

test-sanitized: sanitized-programs
	@BUILD=$(abspath $(FUZZ_BUILD)) tests/run tests/unit/ $(FUZZ:%=tests/fuzz/%_fuzz.c)

fuzz:
	@$(MAKE) $(FUZZ_SETTINGS) $(FUZZERS)
	@$(MAKE) --keep-going $(FUZZ:%=fuzz-%)

fuzz-%:
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	@$(FUZZ_BUILD)/$*_fuzz $(FUZZ_OPTIONS) -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(FUZZ_BUILD)/corpus/$* tests/data 2>$(FUZZ_BUILD)/$*.log || \
		{ tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@sed -n 's/^stat::number_of_executed_units: */  FUZZ  $*: no finding; runs: /p' $(FUZZ_BUILD)/$*.log

$(BUILD)/libfuzzsupport.a: $(call objects,$(FUZZ_SUPPORT))
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/proc_fuzz: private LDFLAGS += -Wl,--wrap=buffer_read_file

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/libfuzzsupport.a $(LIBRARY)
	$(call say,LINK) $(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)
