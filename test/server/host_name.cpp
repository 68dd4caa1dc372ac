// Preloaded into a server, this gives it the host name in HOST_NAME.
#include <cstdio>
#include <cstdlib>

extern "C" int gethostname(char* name, size_t size) {
  return std::snprintf(name, size, "%s", std::getenv("HOST_NAME")) < 0 ? -1 : 0;
}
