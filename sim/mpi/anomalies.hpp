// What a run has met that is not as MPI demands, or not as the recording shows. The run goes on, and analyses read
// this afterwards.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "sim/mpi/collective_rules.hpp"
#include "sim/mpi/freedom.hpp"
#include "sim/mpi/operation.hpp"
#include "traces/signature.hpp"

namespace mpirewind {

// How far a run still is the recorded program's. It only gets worse.
enum class Fidelity : std::uint8_t {
  exact,    // every result that a process has seen is as recorded
  changed,  // some result or the order of threads differs, and we assume that the calls stay the same
  guessed,  // there is reason to think that the real program would have made other calls
};

// A send and a receive, or two members of a collective, that matched and do not fit.
struct Violation {
  enum class Kind : std::uint8_t { truncation, wrong_type, loose_type };

  Kind kind = Kind::truncation;
  Fidelity fidelity = Fidelity::exact;
  bool as_recorded = true;  // no match so far, this one included, differs from the recording's
  bool partitioned = false;
  EventRef send;
  EventRef receive;
  Bytes sent;
  Bytes room;
  TypeId sent_type = TypeId::none;
  TypeId expected_type = TypeId::none;
  std::uint64_t sites = 0;  // a hash of both call sites; only the first violation of a kind there is kept
};

// Why a collective is broken.
struct Mismatch {
  CollectiveId collective = CollectiveId::none;
  Disagreement about = Disagreement::operation;
  std::uint32_t member = 0;  // two members that disagree, the sender first if it is about size
  std::uint32_t other = 0;
  Bytes sent;
  Bytes expected;
};

// A collective that went on although its members differ in an argument.
struct DifferingArgument {
  Disagreement about = Disagreement::in_place;
  CollectiveInstance collective;
};

// A message of one round of a sparse exchange that is left for another.
struct Crossing {
  EventRef send;
  EventRef probe;
  EventRef exit;          // the poll that ends the round
  bool is_early = false;  // it belongs to a later round and is taken in this one; otherwise this one ends without it
};

namespace mpi {

class Anomalies {
 public:
  Fidelity fidelity() const { return fidelity_; }
  bool matches_as_recorded() const { return matches_as_recorded_; }
  const std::vector<Violation>& violations() const { return violations_; }
  const std::vector<Mismatch>& mismatches() const { return mismatches_; }
  // The first at each set of call sites.
  const std::vector<DifferingArgument>& differing_arguments() const { return differing_arguments_; }
  const std::optional<Crossing>& crossing() const { return crossing_; }
  // The first finished call on an object that the trace does not explain.
  std::optional<EventRef> first_blind_call() const { return first_blind_call_; }
  // The first call that was overruled while it waited for a message.
  std::optional<EventRef> first_unmatched_call() const { return first_unmatched_call_; }
  // A wildcard that took its recorded sender, but a message after which the trace does not say what comes.
  const std::optional<Choice>& other_message() const { return other_message_; }
  // How often a thread went on as recorded after a status for which it may have another handler.
  std::uint32_t open_handlers() const { return open_handlers_; }

  void lower_fidelity(Fidelity fidelity) { fidelity_ = std::max(fidelity_, fidelity); }
  void note_other_match() { matches_as_recorded_ = false; }
  void note_blind_call(EventRef call) { first_blind_call_ = first_blind_call_.value_or(call); }
  void note_unmatched_call(EventRef call) { first_unmatched_call_ = first_unmatched_call_.value_or(call); }
  void note_other_message(const Choice& match) { other_message_ = match; }
  // A result or an order is not as recorded.
  void note_change() {
    note_other_match();
    lower_fidelity(Fidelity::changed);
  }
  void note_open_handler() {
    ++open_handlers_;
    note_change();
  }
  void note(const Crossing& crossing) { crossing_ = crossing_.value_or(crossing); }
  void note(Violation violation);
  void note(const Mismatch& mismatch) { mismatches_.push_back(mismatch); }
  void note(const DifferingArgument& argument, const Program& program);
  // Compares the first `length` bytes of the two types of `candidate`, and notes it unless they fit exactly.
  TypeFit check_types(Violation candidate, Bytes length, const Trace& trace);
  void share_cache_with(const Anomalies& other) { comparisons_ = other.comparisons_; }

 private:
  using Comparisons = std::map<std::pair<TypeId, TypeId>, SignatureComparison>;

  Fidelity fidelity_ = Fidelity::exact;
  bool matches_as_recorded_ = true;
  std::uint32_t open_handlers_ = 0;
  std::vector<Violation> violations_;
  std::vector<Mismatch> mismatches_;
  std::vector<DifferingArgument> differing_arguments_;
  std::optional<Crossing> crossing_;
  std::optional<Choice> other_message_;
  std::optional<EventRef> first_blind_call_;
  std::optional<EventRef> first_unmatched_call_;
  std::shared_ptr<Comparisons> comparisons_ = std::make_shared<Comparisons>();  // a cache that all copies share
};

}  // namespace mpi
}  // namespace mpirewind
