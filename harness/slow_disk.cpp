// Preloaded into a server, this slows its WAL flushes. See slow_disk.py.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

std::chrono::milliseconds flush_time() {
  int ms = 0;
  std::ifstream{std::getenv("SLOW_DISK_TIME")} >> ms;
  return std::chrono::milliseconds{ms};
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's name is reserved
extern "C" int fdatasync(int file) {
  const Clock::time_point start = Clock::now();
  std::ofstream{std::getenv("SLOW_DISK_LOG"), std::ios::app} << getpid() << '\n';
  const auto result = static_cast<int>(syscall(SYS_fdatasync, file));
  // In short naps, so that a new setting frees a flush that is under way.
  for (Clock::duration left; (left = start + flush_time() - Clock::now()).count() > 0;) {
    std::this_thread::sleep_for(std::min<Clock::duration>(left, std::chrono::milliseconds{10}));
  }
  return result;
}
