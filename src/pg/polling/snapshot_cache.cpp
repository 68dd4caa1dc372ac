// A statement's snapshot is a copy. The server clears snapXactCompletionCount when it copies, and
// then has no use for it. So that field holds the number of the statement's latest answer.
#include "pg/polling/snapshot_cache.h"

namespace idgen::pg {
namespace {

struct Answer {
  Question question;
  UnixMs time;
  // The same statement's answer before this one.
  const Answer* earlier;
};

// Those of this transaction, which no statement outlives.
List* answers = NIL;
// The number of the first. It is far above any count that the server could put there.
uint64 first_number = uint64{1} << 62;

void forget_answers(void* /*argument*/) {
  first_number += list_length(answers);
  answers = NIL;
}

// A server that used the field would make a poll skip rows, so this fails instead.
const Answer* latest_answer(Snapshot snapshot) {
  if (unlikely(!snapshot->copied)) elog(ERROR, "idgen cannot poll in a snapshot that is shared");
  if (snapshot->snapXactCompletionCount == 0) return nullptr;
  const uint64 n = snapshot->snapXactCompletionCount - first_number;
  if (unlikely(n >= static_cast<uint64>(list_length(answers)))) {
    elog(ERROR, "idgen found a value in the snapshot that it did not put there");
  }
  return static_cast<const Answer*>(list_nth(answers, static_cast<int>(n)));
}

}  // namespace

const UnixMs* find_answer(Snapshot snapshot, Question question) {
  for (const Answer* answer = latest_answer(snapshot); answer != nullptr;
       answer = answer->earlier) {
    if (answer->question.about == question.about && answer->question.key == question.key) {
      return &answer->time;
    }
  }
  return nullptr;
}

void keep_answer(Snapshot snapshot, Question question, UnixMs time) {
  const Answer* earlier = latest_answer(snapshot);
  MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
  if (answers == NIL) {
    auto* callback = static_cast<MemoryContextCallback*>(palloc0(sizeof(MemoryContextCallback)));
    callback->func = forget_answers;
    MemoryContextRegisterResetCallback(TopTransactionContext, callback);
  }
  auto* answer = static_cast<Answer*>(palloc(sizeof(Answer)));
  *answer = {question, time, earlier};
  answers = lappend(answers, answer);
  MemoryContextSwitchTo(outer);
  snapshot->snapXactCompletionCount = first_number + list_length(answers) - 1;
}

}  // namespace idgen::pg
