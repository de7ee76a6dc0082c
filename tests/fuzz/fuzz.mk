# make fuzz    runs each tests/fuzz/NAME_fuzz.c under libFuzzer, ASan and UBSan
#
# FUZZ='NAME...' picks targets, and FUZZ_SECONDS is the time for each. They start from the files in
# tests/data, and keep what they find in build/fuzz: corpus/NAME, and NAME-crash-* on a failure.

FUZZ_SECONDS ?= 300
FUZZ ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_SUPPORT := $(filter-out %_fuzz.c,$(wildcard tests/fuzz/*.c))
FUZZ_OPTIONS = -max_total_time=$(FUZZ_SECONDS) -max_len=65536 -timeout=25 -close_fd_mask=3 \
	-verbosity=0 -print_final_stats=1

.PHONY: fuzz

fuzz:
	@$(MAKE) BUILD=$(FUZZ_BUILD) CC=$(CLANG) SANITIZE=1 WERROR= \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' $(FUZZ:%=$(FUZZ_BUILD)/%_fuzz)
	@set -e; for name in $(FUZZ); do \
		echo "  FUZZ  $$name, for $(FUZZ_SECONDS) s"; \
		mkdir -p $(FUZZ_BUILD)/corpus/$$name; \
		$(FUZZ_BUILD)/$${name}_fuzz $(FUZZ_OPTIONS) -artifact_prefix=$(FUZZ_BUILD)/$$name- \
			$(FUZZ_BUILD)/corpus/$$name tests/data; \
	done

$(BUILD)/libfuzzsupport.a: $(call objects,$(FUZZ_SUPPORT))
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/libfuzzsupport.a $(LIBRARY)
	$(call say,LINK) $(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)
