# Each tests/unit/test_*.c is a cmocka program; each tests/cli/test_*.py runs the program itself;
# each tests/formats/test_*.py runs the readers.

PYTHON ?= python3
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
RUN_TESTS := LOCKSCOPE=$(abspath $(PROGRAM)) $(PYTHON) -B -m tests.run

.PHONY: test unit-test cli-test formats-test

$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/support.o $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) $(shell $(PKG_CONFIG) --libs cmocka) -o $@

test: $(PROGRAM) $(UNIT_TESTS)
	$(Q)$(RUN_TESTS) $(UNIT_TESTS) tests/formats tests/cli

unit-test: $(UNIT_TESTS)
	$(Q)$(RUN_TESTS) $^

cli-test formats-test: %-test: $(PROGRAM)
	$(Q)$(RUN_TESTS) tests/$*
