# make [all]    builds ./lockscope        make test    runs the tests
# V=1 shows the commands; SANITIZE=address,undefined builds apart, with those sanitizers;
# WERROR=1 turns warnings into errors. CC, CFLAGS, CPPFLAGS and LDFLAGS are yours.

VERSION := 0.1.0
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

comma := ,
BUILD ?= build/$(if $(SANITIZE),$(subst $(comma),-,$(SANITIZE)),default)
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(2))

PACKAGES := libtraceevent libdw libelf libzstd zlib
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 $(if $(WERROR),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
SOURCE_FLAGS = -std=gnu11 -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DVERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
ALL_CFLAGS = $(SOURCE_FLAGS) $(WARNINGS) -pthread $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lm $(LDLIBS)

sources_in = $(sort $(wildcard $(addsuffix /*.c,$(1)) $(addsuffix /*/*.c,$(1))))
LIBRARY_SOURCES := $(call sources_in,base formats symbols analyzer report)
CLI_SOURCES := $(call sources_in,cli)
LIBRARY := $(BUILD)/liblockscope.a
PROGRAM := $(BUILD)/lockscope

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean

all: $(if $(SANITIZE),$(PROGRAM),lockscope)

lockscope: $(PROGRAM)
	$(Q)cp -f $< $@

$(PROGRAM): $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(LIBRARY): $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf build lockscope

include $(wildcard tests/*.mk tests/*/*.mk)
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d)
