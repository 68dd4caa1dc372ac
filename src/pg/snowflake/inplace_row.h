// A relation with one row that is changed in place: a sequence, or a materialized view with the
// same types of columns.
//
// A change goes through WAL, so it reaches standbys and backups ahead of every row that relies on
// it. It ignores rollbacks. Unlike setval(), it needs no privilege and no transaction ID, and holds
// no lock until the commit.
#pragma once

#include <optional>

#include "pg/server/headers.h"

namespace idgen::pg {

// An error releases the relation and the buffer with the subtransaction.
class Cell {
 public:
  struct Row {
    int64_t first;
    int64_t second;
    bool third;
  };

  // The caller has locked the relation. InvalidOid gives an empty cell.
  void open(Oid relation);
  void close();

  [[nodiscard]] bool is_empty() const { return row_ == nullptr; }
  // Whether a rollback would take the relation's storage away.
  [[nodiscard]] bool is_new() const { return relation_ != nullptr && has_new_storage(relation_); }

  // Zeros if the cell is empty.
  [[nodiscard]] Row read() const;
  // Gives the change's position in WAL. With `seen`, it writes only if `first` still has that
  // value.
  [[nodiscard]] XLogRecPtr write(Row row, std::optional<int64_t> seen = std::nullopt) const;

 private:
  friend class CellWatch;

  Relation relation_ = nullptr;
  Buffer buffer_ = InvalidBuffer;
  Form_pg_sequence_data row_ = nullptr;
};

// Reads one cell's first column in a few instructions, by looking straight into shared buffers with
// no lock or pin. The page may leave its buffer at any time, so only a match can be trusted. A
// session has one watch.
class CellWatch {
 public:
  static void follow(const Cell& cell);

  [[gnu::always_inline]] static bool shows(int64_t value) {
    return first_ != nullptr && *first_ == value && memcmp(&buffer_->tag, &tag_, sizeof(tag_)) == 0;
  }

 private:
  [[gnu::visibility("hidden")]] static inline const volatile int64* first_ = nullptr;
  [[gnu::visibility("hidden")]] static inline const BufferDesc* buffer_ = nullptr;
  [[gnu::visibility("hidden")]] static inline BufferTag tag_{};
  [[gnu::visibility("hidden")]] static inline Oid relation_ = InvalidOid;
};

}  // namespace idgen::pg
