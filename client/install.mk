# make install       installs into PREFIX, below DESTDIR if that is set
# make uninstall     takes the same variables, and never deletes a ledger
# make deb           builds a Debian package in build/
# make test-install  tests each installation method, from a clone of HEAD
# make test-fresh    as root: runs the demo, the tests and the package in minimal Debian roots

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/pairscore
UNITDIR ?= $(PREFIX)/lib/systemd/system

.PHONY: install uninstall deb test-install test-fresh

PACKAGING := client/package
DOCUMENTS := README.md schema/*.md docs/*.* docs/demo/*.npy docs/demo/*.jsonl docs/examples/*.py
# Not LIBDIR, because the CLI finds DuckDB relative to its own directory.
DUCKDB_DIRECTORY = $(BINDIR)/../lib/pairscore
COMPLETIONS = $(DATADIR)/bash-completion/completions
SUBSTITUTE = sed $(foreach name,VERSION ARCHITECTURE BINDIR LIBDIR INCLUDEDIR DOCDIR STATIC_LIBS, \
    -e 's|@$(name)@|$($(name))|g')
STATIC_LIBS = $(strip $(shell pkg-config --static --libs $(MSGPACK) openssl) -lm -pthread)

define newline


endef

# The list of installed files, shared by install and uninstall. Its arguments name three functions:
#   $(1) MODE,FILE,DESTINATION   for a plain file
#   $(2) TEMPLATE,DESTINATION    for a template with @VARIABLE@ placeholders
#   $(3) TARGET,LINK             for a symbolic link
define for_each_file
$(call $(1),755,$(BUILD)/pairscore,$(BINDIR)/pairscore)
$(call $(1),755,$(BUILD)/pairscored,$(BINDIR)/pairscored)
$(call $(1),644,$(BUILD)/libpairscore.a,$(LIBDIR)/libpairscore.a)
$(call $(1),644,$(BUILD)/$(SONAME),$(LIBDIR)/$(SONAME))
$(call $(3),$(SONAME),$(LIBDIR)/libpairscore.so)
$(call $(1),644,$(BUILD)/duckdb/libduckdb.so,$(DUCKDB_DIRECTORY)/libduckdb.so)
$(call $(1),644,$(BUILD)/duckdb/LICENSE,$(DOCDIR)/LICENSE.duckdb)
$(call $(1),644,client/lib/pairscore.h,$(INCLUDEDIR)/pairscore.h)
$(call $(1),644,$(PACKAGING)/completion.bash,$(COMPLETIONS)/pairscore)
$(call $(3),pairscore,$(COMPLETIONS)/pairscored)
$(call $(1),644,$(PACKAGING)/sysusers.conf,$(PREFIX)/lib/sysusers.d/pairscore.conf)
$(call $(2),$(PACKAGING)/pairscore.pc.in,$(LIBDIR)/pkgconfig/pairscore.pc)
$(call $(2),$(PACKAGING)/pairscored.service.in,$(UNITDIR)/pairscored.service)
$(call $(2),$(BUILD)/pairscore.1.in,$(DATADIR)/man/man1/pairscore.1)
$(call $(2),$(BUILD)/pairscored.1.in,$(DATADIR)/man/man1/pairscored.1)
$(foreach page,$(wildcard $(DOCUMENTS)), \
    $(call $(1),644,$(page),$(DOCDIR)/$(page))$(newline))
endef

copy_file = install -D -m $(1) $(2) '$(DESTDIR)$(3)'
expand_template = @$(SUBSTITUTE) $(1) | $(call copy_file,644,/dev/stdin,$(2))
link_file = ln -sf $(1) '$(DESTDIR)$(2)'
remove_file = rm -f '$(DESTDIR)$(or $(3),$(2))'
run_ldconfig = if [ -z '$(DESTDIR)' ] && [ -w /etc/ld.so.cache ]; then /sbin/ldconfig; fi

install: all duckdb
	for program in pairscore pairscored; do \
	    $(PACKAGING)/generate_man_page.sh $(BUILD)/$$program $(PACKAGING)/$$program.1.in \
	        >$(BUILD)/$$program.1.in || exit; \
	done
	$(call for_each_file,copy_file,expand_template,link_file)
	@$(run_ldconfig)

uninstall:
	$(call for_each_file,remove_file,remove_file,remove_file)
	[ ! -d '$(DESTDIR)$(DOCDIR)' ] || find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete
	@$(run_ldconfig)

ARCHITECTURE = $(shell dpkg --print-architecture 2>/dev/null)
STAGE = $(abspath $(BUILD))/deb/debian/pairscore

# dpkg-shlibdeps requires the directory layout of a source package; debian/control may be empty.
# DuckDB needs libstdc++6, which dpkg-shlibdeps cannot resolve where GCC 16 has its own copy.
deb:
	@.ci/install --check build package
	rm -rf '$(BUILD)/deb'
	+$(SUBMAKE) install DESTDIR='$(STAGE)' PREFIX=/usr \
	    LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH) UNITDIR=/lib/systemd/system
	strip --strip-unneeded '$(STAGE)'/usr/bin/* '$(STAGE)'/usr/lib/*/$(SONAME)
	strip --strip-debug '$(STAGE)'/usr/lib/*/libpairscore.a
	gzip -9n '$(STAGE)'/usr/share/man/man1/*
	install -D -m 755 -t '$(STAGE)/DEBIAN' $(PACKAGING)/debian/postinst $(PACKAGING)/debian/prerm
	install -m 644 -t '$(STAGE)/DEBIAN' $(PACKAGING)/debian/triggers
	$(SUBSTITUTE) $(PACKAGING)/debian/control.in >'$(STAGE)/DEBIAN/control'
	cd '$(BUILD)/deb' && touch debian/control && \
	    dpkg-shlibdeps debian/pairscore/usr/bin/* debian/pairscore/usr/lib/*/$(SONAME) && \
	    sed -n 's/^shlibs:Depends=/Depends: libstdc++6, /p' debian/substvars \
	        >>'$(STAGE)/DEBIAN/control'
	dpkg-deb --root-owner-group --build '$(STAGE)' '$(BUILD)'

# One pytest process, because each worker would repeat the build that the tests share.
test-install: override PYTEST_JOBS = 0
test-install: duckdb
	@.ci/install build test package test-install
	$(PYTHON) $(PYTEST) tests/install

test-fresh:
	@.ci/install test-fresh
	tests/install/fresh_root.sh
