// What a program would do with more ranks or a larger problem, from a few small recordings of it.
//
// The recordings are read into one outline of loops and call sites, and each number in it gets a law of its own. A
// trace for another scale is what the outline does there. Nothing is guessed: where there is no law for who calls whom,
// the rank's record ends, and a size without a law is left out.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sim/program/extrapolation/outline.hpp"
#include "sim/program/extrapolation/untried.hpp"
#include "traces/provenance.hpp"

namespace mpirewind {

struct RecordingAtSize {
  std::string name;  // for messages
  Trace trace;
  std::uint64_t problem_size = 0;  // 0 if not given
};

// Something about a call site that the laws do not give.
struct Unforeseen {
  Function function = Function::Other;
  SiteId site = SiteId::none;
  laws::Aspect aspect = laws::Aspect::presence;
  laws::Lack lack = laws::Lack::no_law;
  laws::Loss loss = laws::Loss::ends_record;  // none if it lies beyond the ends of the records
  std::vector<ProcessId> processes;           // empty if it concerns no one in particular
};

struct Extrapolated {
  Trace trace;  // without the gaps, which are sentences
  std::vector<Unforeseen> unforeseen;
  std::vector<laws::UntriedCondition> untried;
  std::set<std::string> unread;  // code in which those could not be looked for
  bool open_matches = false;     // some wildcard or wait for any has no law for its result

  bool has_holes() const;
};

class Extrapolation {
 public:
  // Throws InputError if the recordings cannot serve for this target. Its number of ranks, or its problem size, may be
  // 0 if that is the same in all of them.
  Extrapolation(std::vector<RecordingAtSize> recordings, Scale target);

  Scale target() const { return target_; }
  // In ascending order.
  const std::vector<Scale>& recorded() const { return recorded_; }

  // `scale` may differ from the target only in what the recordings vary. Throws InputError if the trace is too large.
  Extrapolated at(Scale scale, bool stops_at_first_gap = false) const;

  const std::vector<laws::Block>& outline() const { return outline_; }
  const laws::Recordings& recordings() const { return *recordings_; }

 private:
  Scale target_;
  std::vector<Scale> recorded_;
  std::unique_ptr<laws::Vocabulary> vocabulary_;
  std::unique_ptr<laws::Recordings> recordings_;
  std::vector<laws::Block> outline_;
  laws::SourceConditions conditions_;
  Trace surroundings_;                // the tables, and the library and settings of the last recording
  std::string host_;                  // of its first rank
  std::uint32_t ranks_per_host_ = 0;  // 0 if it has one host
};

}  // namespace mpirewind
