// Remembers, for transactions that commit one after another, how early their IDs are dated.
//
// A snapshot sees such transactions up to some point, and none after it. So a few marks can stand
// for any number of them. One process writes, and any may read at the same time.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/units.h"

namespace idgen {

// A transaction's ID, in 64 bits so that it never wraps. Every snapshot sees `none`.
enum class Xid : uint64_t { none };

// A floor is a time that none of a transaction's IDs lies before. These two are its extremes.
inline constexpr UnixMs kUnknownFloor{};
inline constexpr UnixMs kNoFloor = UnixMs::max();

class CommitHistory {
 public:
  [[nodiscard]] Xid last() const { return last_.load(std::memory_order_acquire); }

  void add(Xid xid, UnixMs floor) {
    if (floor > latest_floor_) {
      // In this order, a reader who catches half of it pairs the new `after` with an older floor.
      Mark& mark = marks_[place_of(++marks_made_)];
      mark.after.store(last(), std::memory_order_release);
      mark.floor.store(floor, std::memory_order_release);
    } else if (floor < latest_floor_) {
      for (Mark& mark : marks_) {
        if (mark.floor.load() > floor) mark.floor.store(floor, std::memory_order_release);
      }
    }
    latest_floor_ = floor;
    last_.store(xid, std::memory_order_release);
  }

  // A floor for all the transactions that a snapshot does not see. visible(xid) asks the snapshot.
  template <class Visible>
  [[nodiscard]] UnixMs floor_of_unseen(const Visible& visible) const {
    if (visible(last())) return kNoFloor;
    UnixMs best = kUnknownFloor;
    for (const Mark& mark : marks_) {
      const UnixMs floor = mark.floor.load(std::memory_order_acquire);
      if (floor > best && visible(mark.after.load(std::memory_order_acquire))) best = floor;
    }
    return best;
  }

 private:
  // The floor holds for every transaction that came later than `after`.
  struct Mark {
    std::atomic<Xid> after{Xid::none};
    std::atomic<UnixMs> floor{kUnknownFloor};
  };

  // Marks thin out with age. Level 0 keeps the last four odd ones, level 1 the last four that 2
  // divides just once, and so on. So the last eight are all there, a snapshot that is n marks old
  // finds one within n / 2 more, and the oldest is about 200,000 marks old.
  static constexpr int kLevels = 16;
  static constexpr size_t kPerLevel = 4;

  static constexpr size_t place_of(uint64_t n) {
    const int level = __builtin_ctzll(n | uint64_t{1} << (kLevels - 1));
    return static_cast<size_t>(level) * kPerLevel + (n >> (level + 1)) % kPerLevel;
  }

  std::atomic<Xid> last_{Xid::none};
  UnixMs latest_floor_ = kUnknownFloor;
  uint64_t marks_made_ = 0;
  Mark marks_[kLevels * kPerLevel];
};

}  // namespace idgen
