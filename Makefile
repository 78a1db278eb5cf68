# make             builds ./lockscope          make deps       installs missing packages first
# make demo        explains a real recording   make test       runs the tests
# make install     under DESTDIR and PREFIX    make uninstall  takes it away again
# make dist        makes a source tarball      make distcheck  installs from it, and runs that
# make lint        runs the linters            make bench      times lockscope beside its peers
#
# V=1 shows the commands; SANITIZE=address,undefined builds apart, with those sanitizers;
# WERROR=1 turns warnings into errors. CC, CFLAGS, CPPFLAGS and LDFLAGS are yours.

VERSION := 0.1.0
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

comma := ,
BUILD ?= build/$(if $(SANITIZE),$(subst $(comma),-,$(SANITIZE)),default)
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(2))
quoted = '$(subst ','\'',$(1))'
# Rewrites the target only if the text differs, so that only a change causes a rebuild.
remember = @mkdir -p $(@D); text=$(call quoted,$(1)); \
	[ "$$(cat $@ 2>/dev/null)" = "$$text" ] || printf '%s\n' "$$text" >$@

PACKAGES := libtraceevent libdw libelf libzstd liblz4 zlib libarchive libutf8proc
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 $(if $(WERROR),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
# Whatever calls pkg-config is set with "=": in `make deps test` it may not be installed yet.
SOURCE_FLAGS = -std=gnu11 -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DVERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
ALL_CFLAGS = $(SOURCE_FLAGS) $(WARNINGS) -pthread $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -ldl -lm $(LDLIBS)

sources_in = $(sort $(wildcard $(foreach depth,/ /*/ /*/*/,$(addsuffix $(depth)*.c,$(1)))))
LIBRARY_SOURCES := $(call sources_in,base formats symbols analyzer report)
CLI_SOURCES := $(call sources_in,cli)
LIBRARY := $(BUILD)/liblockscope.a
PROGRAM := $(BUILD)/lockscope

DIST := lockscope-$(VERSION)
DIST_ENTRIES := Makefile README.md CHANGELOG.md .ci .clang-format .clang-tidy .gitignore \
	base formats symbols analyzer report cli tests testdata docs
DEMO := testdata/demo/smaps.tar.gz

# The groups of .ci/packages: those for building and testing, and what the other goals need.
NEEDS_lint := lint
NEEDS_fuzz := fuzz
NEEDS_bench := bench
NEEDS_test-viewers := browser
NEEDS ?= build test $(foreach goal,$(MAKECMDGOALS),$(NEEDS_$(goal)))
# An order-only prerequisite for all that uses packages, so that `make -j deps test` is safe.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all objects programs deps demo install uninstall dist distcheck lint clean FORCE

all: $(if $(SANITIZE),$(PROGRAM),lockscope)

lockscope: $(PROGRAM)
	$(Q)cp -f $< $@

$(PROGRAM): $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(LIBRARY): $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/link-flags
	$(Q)rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

$(BUILD)/%.o: %.c $(BUILD)/compile-flags
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/report/html/assets.o: $(wildcard report/html/assets/*.html report/html/assets/*.css report/html/assets/*.js)
$(BUILD)/symbols/catalogue/builtin.o: symbols/catalogue/builtin.zst
$(BUILD)/cli/commands/recipe.o: cli/commands/recipe.sh
# The link-time optimiser cannot see the symbols that their assembly defines.
$(BUILD)/report/html/assets.o $(BUILD)/symbols/catalogue/builtin.o $(BUILD)/cli/commands/recipe.o: \
	private ALL_CFLAGS += -fno-lto

$(BUILD)/compile-flags: FORCE | $(AFTER_DEPS)
	@$(PKG_CONFIG) --exists --print-errors $(PACKAGES) || \
		{ echo 'A library is missing: `make deps` installs or names it.' >&2; exit 1; }
	$(call remember,$(CC) $(ALL_CFLAGS))

$(BUILD)/link-flags: FORCE | $(BUILD)/compile-flags
	$(call remember,$(LDFLAGS) $(LIBS) $(LIBRARY_SOURCES) $(CLI_SOURCES))

deps:
	$(Q).ci/deps $(NEEDS)

demo: lockscope
	./lockscope explain $(DEMO)

install: $(PROGRAM)
	install -D -m 755 $(PROGRAM) "$(DESTDIR)$(BINDIR)/lockscope"
	install -D -m 644 docs/lockscope.1 "$(DESTDIR)$(MANDIR)/man1/lockscope.1"
	install -D -m 644 cli/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/lockscope"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/lockscope" "$(DESTDIR)$(MANDIR)/man1/lockscope.1" \
		"$(DESTDIR)$(COMPLETIONDIR)/lockscope"

dist: $(DIST).tar.gz

# In a checkout git tells what belongs to the project; in an unpacked tarball, everything does.
$(DIST).tar.gz: FORCE
	$(call say,TAR,$@)
	$(Q){ [ -e .git ] && git ls-files || find $(DIST_ENTRIES) \
		\( -name __pycache__ -o -name node_modules \) -prune -o ! -type d -print; } | \
		LC_ALL=C sort | tar -czf $@ --files-from=- --transform='s,^,$(DIST)/,S' \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go=rX

distcheck: $(DIST).tar.gz | $(AFTER_DEPS)
	+$(Q).ci/distcheck $< $(DEMO)

lint: | $(AFTER_DEPS)
	$(Q).ci/lint $(SOURCE_FLAGS) $(WARNINGS) $(CPPFLAGS)

clean:
	rm -rf build lockscope lockscope-*.tar.gz

include $(wildcard tests/*.mk tests/*/*.mk)
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)

# Everything that the tests compile, without running it.
programs: $(PROGRAM) $(UNIT_TESTS) $(GENERATORS)
objects: $(patsubst %.c,$(BUILD)/%.o,$(LIBRARY_SOURCES) $(CLI_SOURCES) $(wildcard tests/*/*.c))
