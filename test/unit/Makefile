# The core's tests. They see no server header. Run from the folder that is to hold the programs.

here := $(dir $(firstword $(MAKEFILE_LIST)))
core := $(here)../../src
headers := $(wildcard $(core)/core/*.h $(core)/core/*/*.h $(here)*.h $(here)*/*.h)
objects := $(patsubst $(here)%.cpp,%.o,$(wildcard $(here)*_test.cpp $(here)*/*_test.cpp))

CXXFLAGS = -std=c++17 -Og -Wall -Wextra -Wshadow $(if $(WERROR),-Werror) -I$(core) -I$(here)
LDLIBS = -lgtest -lgtest_main -pthread
memory := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS

all: unit_tests thread_tests

unit_tests: $(objects)
	$(CXX) $(memory) -o $@ $^ $(LDLIBS)

$(objects): %.o: $(here)%.cpp $(headers)
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(memory) -c -o $@ $<

thread_tests: $(here)snowflake/threads_test.cpp $(headers)
	$(CXX) $(CXXFLAGS) -g -fsanitize=thread -o $@ $< $(LDLIBS)
