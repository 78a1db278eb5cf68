# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target.
#
# make fuzz        runs each for FUZZ_SECONDS under ASan and UBSan; FUZZ_TARGETS=NAME picks some.
#                  It starts from seeds.py and tests/fuzz/seeds/NAME/, and keeps what it learns in
#                  build/fuzz/corpus/. An input that fails lands in tests/fuzz/findings/NAME/.
# make fuzz-test   replays the seeds and any such input, and cuts some seeds at every byte. It is
#                  part of `make test`, and needs no clang.

FUZZ_CC ?= clang
FUZZ_CFLAGS ?= -O1 -g
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_FLAGS := -max_len=65536 -timeout=20 -rss_limit_mb=1024 -print_final_stats=1

FUZZ_BUILD := $(BUILD)/tests/fuzz
FUZZ_SEEDS := $(FUZZ_BUILD)/seeds
FUZZ_OBJECTS := $(FUZZ_BUILD)/harness.o $(filter-out %/main.o,$(CLI_SOURCES:%.c=$(BUILD)/%.o)) \
	$(LIBRARY)
FUZZERS := $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzz_%)
REPLAYS := $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/replay_%)
CUT_perf := contention-plain contention-pipe-compressed lockdep-pipe
CUT_tracedat := contention-v6 contention-v7 contention-zlib
CUT_wrapper := pipe-gzip
CUT_archive := folder-zip
CUT_text := ftrace perf-script
CUT_lock_stat := whole

# Folders that need not exist, and may be made during this run of make.
fuzz_inputs = $$(ls -d $(addsuffix /$(1),$(FUZZ_SEEDS) tests/fuzz/seeds tests/fuzz/findings) \
	2>/dev/null)

.PHONY: fuzz fuzz-run fuzz-test $(FUZZ_TARGETS:%=replay-%) $(FUZZ_TARGETS:%=fuzz-run-%)

test: fuzz-test
programs: $(REPLAYS)

$(FUZZERS): %: %.o $(FUZZ_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBS) -o $@

$(REPLAYS): $(FUZZ_BUILD)/replay_%: $(FUZZ_BUILD)/fuzz_%.o $(FUZZ_BUILD)/replay.o $(FUZZ_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(FUZZ_SEEDS).made: tests/fuzz/seeds.py $(wildcard tests/builder/*.py)
	$(Q)rm -rf $(FUZZ_SEEDS) && $(PYTHON) -B -m tests.fuzz.seeds $(FUZZ_SEEDS) && touch $@

fuzz-test: $(FUZZ_TARGETS:%=replay-%)

$(FUZZ_TARGETS:%=replay-%): replay-%: $(FUZZ_BUILD)/replay_% $(FUZZ_SEEDS).made
	$(call say,REPLAY,$*)
	$(Q)$< $$(find /dev/null $(call fuzz_inputs,$*) -type f)
	$(Q)$< --cuts $(addprefix $(FUZZ_SEEDS)/$*/,$(CUT_$*))

fuzz-run: $(FUZZ_TARGETS:%=fuzz-run-%)

$(FUZZ_TARGETS:%=fuzz-run-%): fuzz-run-%: $(FUZZ_BUILD)/fuzz_% $(FUZZ_SEEDS).made
	$(call say,FUZZ,$*)
	$(Q)mkdir -p $(BUILD)/corpus/$* tests/fuzz/findings/$*
	$(Q)$< $(FUZZ_FLAGS) -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=tests/fuzz/findings/$*/ \
		$(BUILD)/corpus/$* $(call fuzz_inputs,$*) 2>$<.log || { tail -n 100 $<.log >&2; exit 1; }

# `objects` are built too, so that clang compiles every file without a build of its own.
fuzz:
	+$(Q)$(MAKE) --no-print-directory objects fuzz-run BUILD=build/fuzz CC=$(FUZZ_CC) \
		SANITIZE=address,undefined CFLAGS='$(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link'
