# Builds the one-file module NAME.cpp, for a test or the benchmark, as idgen_NAME.
MODULE_big = idgen_$(NAME)
OBJS = $(NAME).o
PG_CPPFLAGS = -I$(IDGEN_SOURCE) -isystem $(includedir_server)
PG_CXXFLAGS = -std=c++17 -fno-exceptions -fno-plt
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
