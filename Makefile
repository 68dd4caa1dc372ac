# `make`, `make install` and `make installcheck` work as for any extension. Set PG_CONFIG to pick
# the server. The other targets are listed in CONTRIBUTING.md.

root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

EXTENSION = idgen
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)/idgen.control)

MODULE_big = idgen
OBJS := $(patsubst $(root)/%.cpp,%.o,$(sort $(wildcard $(root)/src/pg/*.cpp)))

install_script := idgen--$(EXTVERSION).sql
DATA_built = $(install_script)
DATA := $(patsubst $(root)/%,%,$(wildcard $(root)/sql/upgrade/*.sql))

REGRESS := $(sort $(basename $(notdir $(wildcard $(root)/sql/*.sql))))
REGRESS_OPTS = --inputdir=$(root) --load-extension=idgen --encoding=UTF8 --no-locale

PG_CPPFLAGS = -I$(root)/src -isystem $(includedir_server)
# With no exceptions, RTTI or guarded statics, the module needs no C++ runtime. It is linked by the
# C compiler, so that it cannot gain one unnoticed.
PG_CXXFLAGS = -std=c++17 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt \
	-Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)

EXTRA_CLEAN = build

# PGXS compiles bitcode without PG_CXXFLAGS. Inlining by the JIT could also copy per-session state.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard $(root)/src/*/*.h) | object-folder

# Needed only outside the source tree.
.PHONY: object-folder
object-folder:
	@mkdir -p src/pg

$(install_script): $(sort $(wildcard $(root)/sql/install/*.sql))
	cat $^ > $@

.PHONY: bench fuzz dist deb
bench fuzz:
	PG_CONFIG='$(PG_CONFIG)' $(root)/scripts/$@ $(ARGS)

dist deb:
	$(root)/scripts/package $@
