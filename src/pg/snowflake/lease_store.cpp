#include "pg/snowflake/lease_store.h"

#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

constexpr const char* kDumpedName = "idgen_lease";
constexpr const char* kSpareName = "idgen_lease_own";

// No extension has this OID, so the lock is idgen's alone. Sessions on 0.1.0 take it too.
constexpr Oid kLockKey = 9562;

// As for nextval(), so that ALTER SEQUENCE cannot replace a page while we write it.
constexpr LOCKMODE kWriting = RowExclusiveLock;

Oid find_sequence(Oid schema, const char* name) {
  const Oid sequence = get_relname_relid(name, schema);
  if (get_rel_relkind(sequence) != RELKIND_SEQUENCE) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("sequence \"%s\" does not exist", name),
            errhint("It must keep its name and stay in the schema of the idgen extension."));
  }
  return sequence;
}

// Under the catalog of 0.1.0 there is none, and anyone could make a relation of that name.
Oid find_record() {
  const Oid record = get_relname_relid("lease", get_namespace_oid("idgen_internal", true));
  const bool ours = OidIsValid(record) && getExtensionOfObject(RelationRelationId, record) ==
                                              get_extension_oid("idgen", false);
  return ours ? record : InvalidOid;
}

// A generator's waits are not the statement's own, so lock_timeout does not apply to them. An error
// restores the setting with the subtransaction.
template <class Action>
void without_lock_timeout(Action action) {
  const int level = NewGUCNestLevel();
  if (LockTimeout != 0) {
    set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
  }
  action();
  AtEOXact_GUC(true, level);
}

}  // namespace

Oid LeaseStore::find(int part) const {
  if (part == kRecord) return find_record();
  return find_sequence(schema_, part == kDumped ? kDumpedName : kSpareName);
}

// Opens the first `parts` cells. It never waits for one while it holds another, because a tool may
// lock them in any order.
void LeaseStore::open(int parts, LOCKMODE mode) {
  AcceptInvalidationMessages();
  for (int part = 0; part < parts;) {
    Oid relation = find(part);
    if (OidIsValid(relation) && !ConditionalLockRelationOid(relation, mode)) {
      // A script that refreshes every view can hold the record for minutes. Once memory has the
      // lease, the spare can stand in.
      if (part != kRecord || lease_of(snowflake_state()) == UnixMs{}) {
        close(mode);
        without_lock_timeout([&] { LockRelationOid(relation, mode); });
        UnlockRelationOid(relation, mode);
        part = 0;
        continue;
      }
      relation = InvalidOid;
    }
    relations_[part] = relation;
    cells_[part++].open(relation);
  }
}

void LeaseStore::close(LOCKMODE mode) {
  for (int part = 0; part < kParts; ++part) {
    cells_[part].close();
    if (OidIsValid(relations_[part])) UnlockRelationOid(relations_[part], mode);
    relations_[part] = InvalidOid;
  }
}

void LeaseStore::lock() {
  open(kParts, kWriting);
  without_lock_timeout([] { LockDatabaseObject(ExtensionRelationId, kLockKey, 0, ExclusiveLock); });
}

void LeaseStore::unlock() {
  UnlockDatabaseObject(ExtensionRelationId, kLockKey, 0, ExclusiveLock);
  close(kWriting);
}

StoredLease LeaseStore::look() {
  open(kParts, AccessShareLock);
  const StoredLease stored = read();
  close(AccessShareLock);
  return stored;
}

void LeaseStore::watch() {
  open(kDumped + 1, AccessShareLock);
  CellWatch::follow(cells_[kDumped]);
  close(AccessShareLock);
}

StoredLease LeaseStore::read() const {
  const Cell::Row spare = cells_[kSpare].read();
  StoredLease stored{unix_ms(cells_[kDumped].read().first), unix_ms(spare.first), std::nullopt,
                     true};
  // A rollback would take away a record that this transaction has refreshed, so the spare stands
  // in. That is no help if the spare is as new, as it is after CREATE EXTENSION.
  const Cell& record = cells_[kRecord];
  if (record.is_empty() || (record.is_new() && !cells_[kSpare].is_new())) return stored;
  const auto [until, clock, updated] = record.read();
  stored.record = {unix_ms(until), unix_ms(clock)};
  stored.spare_counts = updated || spare.second == spare.first;
  return stored;
}

uint64_t LeaseStore::write_record(LeaseRecord record) const {
  const Cell& cell = cells_[kRecord];
  return cell.write({count(record.until), count(record.clock), cell.read().third});
}

// The copy in log_cnt marks the value as ours. Every sequence function clears or changes it.
uint64_t LeaseStore::write_spare(UnixMs time) const {
  return cells_[kSpare].write({count(time), count(time), true});
}

void LeaseStore::write_echo(UnixMs echo) const {
  (void)cells_[kSpare].write({count(echo), 0, true});
}

void LeaseStore::replace_dumped(UnixMs seen, UnixMs time) const {
  (void)cells_[kDumped].write({count(time), 0, true}, count(seen));
}

void LeaseStore::announce(Finding finding) const {
  const UnixMs value = finding.value;
  switch (finding.verdict) {
    case Verdict::no_news:
      return;
    case Verdict::restored:
      if (const Millis lead = value - Clocks::now().time.ms(); lead > kMaxBorrow + kClockSkew) {
        ereport(WARNING, errmsg("the restored Snowflake lease is ahead of this server's time"),
                errdetail("It leads by %s ms. New Snowflakes count up from it until that time "
                          "comes.",
                          number(lead.count())),
                errhint("That is as it should be if this server's clock is behind. If the clock is "
                        "right, see idgen_reset_clock()."));
      }
      return;
    case Verdict::ignored:
      ereport(
          WARNING, errmsg("ignored a change to the Snowflake lease"),
          errdetail("Sequence %s was set to %s, which stands for %s. A tool that changes every "
                    "sequence may have done that.",
                    kDumpedName, number(count(value)), time_text(count(UnixUs{value}))),
          errhint("Only if this database holds Snowflakes that late, as after a restore, adopt the "
                  "value as the database's owner: SELECT setval(%s, %s);",
                  quote_literal_cstr(
                      quote_qualified_identifier(get_namespace_name(schema_), kDumpedName)),
                  number(count(sealed_above(value)))));
      return;
    case Verdict::unusable:
      ereport(WARNING, errmsg("the Snowflake lease is unusable"),
              errdetail("A restore or a script set sequence %s to %s, which is not a lease. New "
                        "Snowflakes start from the present time.",
                        kDumpedName, number(count(value))),
              errhint("If this database holds Snowflakes dated later than now, see \"Adopt a "
                      "lease\" in idgen's operating guide."));
      return;
  }
}

}  // namespace idgen::pg
