# make            build build/flameagent; installs nothing, and names any missing package
# make install    to $(DESTDIR)$(PREFIX)
# make demo       as root: install what is missing, build, and profile a deep program
# make test       as root: install what is missing, and run the tests
# make lint       formatters, linters and type checks
# make bench      every benchmark beside its peer; BENCH=NAME picks some
# make clean
#
# SANITIZE=1 builds with ASan and UBSan, in build/sanitize.
# With a cross compiler as CC it builds for that architecture, as `make arm64` does.

PREFIX ?= /usr/local
BUILD ?= build$(if $(SANITIZE),/sanitize)
CLANG ?= clang
BPFTOOL ?= $(shell scripts/find-bpftool)
CFLAGS ?= -O2 -g

TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
IS_ARM64 := $(filter aarch64-%,$(TRIPLET))

# Parallel unless told otherwise.
MAKEFLAGS += --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wno-unused-parameter -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
C_DIALECT := -std=gnu11 -fsigned-char -D_GNU_SOURCE -iquote . -isystem $(BUILD)/generated
ALL_CFLAGS = $(C_DIALECT) $(WARNINGS) -pthread $(if $(SANITIZE),$(SANITIZERS)) $(CPPFLAGS) $(CFLAGS)
BPF_CFLAGS := -target bpf -mcpu=v3 -D__TARGET_ARCH_$(if $(IS_ARM64),arm64,x86) -std=gnu11 -O2 -g -iquote . \
	-ffile-prefix-map=$(CURDIR)=. -Wall -Wextra -Wno-unused-parameter \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
LIBS := -Wl,--as-needed -lbpf -lelf -liberty -lz -lzstd -llzma -lm -ldl

# Every layer but main.c and the commands goes into one archive, which the tests link too.
SOURCES := $(sort $(shell find base profile symbolize import render agent -name '*.c' \
	! -name '*_$(if $(IS_ARM64),x86_64,arm64).c'))
PROGRAM_SOURCES := $(filter agent/main.c agent/cli/%,$(SOURCES))
LIBRARY_SOURCES := $(filter-out $(PROGRAM_SOURCES),$(SOURCES))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/generated/%.skel.h)
BINARY := $(BUILD)/flameagent
LIBRARY := $(BUILD)/libflameagent.a

objects = $(1:%.c=$(BUILD)/obj/%.o)
say = $(if $(V),,@printf '  %-5s %s\n' $(1) $@;)

.PHONY: all install uninstall demo clean build-packages
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BINARY)

build-packages:
	@scripts/packages check build

$(BINARY): $(call objects,$(PROGRAM_SOURCES)) $(LIBRARY)
	$(call say,LINK) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

# The compiler's list of dependencies does not know what EMBED() brings in, so that is added.
$(BUILD)/obj/%.o: %.c Makefile | build-packages $(SKELETONS)
	@mkdir -p $(@D)
	$(call say,CC) $(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<
	@sed -n 's|^EMBED([a-z0-9_]*, "\(.*\)").*|$@: \1\n\1:|p' $< >>$(@:.o=.d)

$(BUILD)/obj/%.bpf.o: %.bpf.c Makefile | build-packages
	@mkdir -p $(@D)
	$(call say,BPF) $(CLANG) $(BPF_CFLAGS) -MMD -MP -c -o $@ $<

# bpftool's linker drops the DWARF and keeps the BTF.
$(BUILD)/generated/%.skel.h: $(BUILD)/obj/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(call say,SKEL) $(BPFTOOL) gen object $(@D)/$*.o $< && \
		$(BPFTOOL) gen skeleton $(@D)/$*.o name $*_bpf >$@

install: $(BINARY)
	install -D -m 755 $(BINARY) $(DESTDIR)$(PREFIX)/bin/flameagent

uninstall:
	rm -f $(DESTDIR)$(PREFIX)/bin/flameagent

demo:
	@scripts/packages install build
	@scripts/as-invoker $(MAKE) all $(BUILD)/workloads/deep
	@scripts/demo $(BINARY) $(BUILD)/workloads/deep $(abspath $(BUILD))/demo.svg

clean:
	rm -rf build

include $(wildcard tests/*.mk tests/*/*.mk debian/*.mk dist/*.mk container/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
