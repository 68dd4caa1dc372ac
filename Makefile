# `make`, `make install` and `make installcheck` work as for any extension. Set PG_CONFIG to pick
# the server. The other targets are listed in CONTRIBUTING.md.

root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

EXTENSION = idgen
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)/idgen.control)

MODULE_big = idgen
OBJS := $(patsubst $(root)/%.cpp,%.o,$(sort $(wildcard $(root)/src/pg/*/*.cpp)))

# The install script is the base and the planner. The upgrade to this version is its handwritten
# delta of the base, then the same planner in place of the old one.
sources_in = $(sort $(wildcard $(root)/sql/install/$(1)/*.sql))
planner := $(foreach part,common partitions migration discovery online, \
	$(call sources_in,planner/$(part))) \
	$(root)/sql/install/api.sql
install_script := idgen--$(EXTVERSION).sql
upgrade_scripts := $(notdir $(wildcard $(root)/sql/upgrade/idgen--*--$(EXTVERSION).sql))
DATA_built = $(install_script) $(upgrade_scripts)
DATA := $(patsubst $(root)/%,%,$(wildcard $(root)/sql/released/*.sql))

REGRESS := $(sort $(basename $(notdir $(wildcard $(root)/sql/*.sql))))
REGRESS_OPTS = --inputdir=$(root) --load-extension=idgen --encoding=UTF8 --no-locale

PG_CPPFLAGS = -I$(root)/src -isystem $(includedir_server)
# With no exceptions, RTTI or guarded statics, the module needs no C++ runtime. It is linked by the
# C compiler, so that it cannot gain one unnoticed.
PG_CXXFLAGS = -std=c++17 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt \
	-Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)
# PGXS passes on the flags of the compiler that built the server, which clang may not know.
PG_CXXFLAGS += $(if $(findstring clang,$(CXX)),$(clang_flags))
clang_flags = -Wno-unknown-warning-option -Wno-ignored-optimization-argument

EXTRA_CLEAN = build

# PGXS compiles bitcode without PG_CXXFLAGS. Inlining by the JIT could also copy per-session state.
override with_llvm = no

PG_CONFIG ?= pg_config
scripted := bench fuzz dist deb
# Those targets install what they need, so they must work before PGXS is there.
ifneq ($(filter-out $(scripted) sql-scripts,$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
$(if $(wildcard $(PGXS)),,$(error PGXS not found: install postgresql-server-dev-NN, or set PG_CONFIG))
include $(PGXS)
endif

# A session may load the library at any moment, and half a file would crash the server. So the new
# one takes the old one's place by a rename.
copy_library := $(INSTALL_SHLIB)
INSTALL_SHLIB = sh -c '$(copy_library) "$$1" "$$2.new" && mv -f "$$2.new" "$$2"' -

$(OBJS): $(wildcard $(root)/src/*/*.h $(root)/src/*/*/*.h) | object-folder

# Needed only outside the source tree.
.PHONY: object-folder
object-folder:
	@mkdir -p $(dir $(OBJS))

$(install_script): $(call sources_in,base) $(planner)
	cat $^ > $@

# In a delta, the line "\i name" stands for that file of the base.
after_delta := $(root)/sql/upgrade/drop_planner.sql $(planner)
$(upgrade_scripts): %: $(root)/sql/upgrade/% $(after_delta) $(call sources_in,base)
	awk '$$1 != "\\i" { print; next } system("cat $(root)/sql/install/base/" $$2) { exit 1 }' \
		$< $(after_delta) > $@

.PHONY: sql-scripts
sql-scripts: $(DATA_built)

.PHONY: $(scripted)
bench fuzz:
	@$(root)/scripts/$@ $(if $(ROWS),--rows $(ROWS)) $(ARGS)

dist deb:
	@$(root)/scripts/package $@
