// Words that several kinds of finding share.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "tools/report/wording/wording.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {

// "rank 3" or "ranks 0-2".
std::string who(const Trace& trace, std::vector<ProcessId> processes);
std::string who(const Trace& trace, ProcessId process);
std::string who(const Trace& trace, EventRef event);
// "MPI_Send at halo.c:41", or just the name where the trace has no place.
std::string call_at(const Trace& trace, EventRef event);
// "MPI_COMM_WORLD", or "the communicator made by MPI_Comm_dup at solver.c:17".
std::string describe(const Trace& trace, const CommunicatorName& comm);
// "threads 0 and 2 of rank 1". Thread 0 is the one that initialized MPI.
std::string both_threads(const Trace& trace, EventRef one, EventRef other);
std::ptrdiff_t number_in_process(const Trace& trace, ThreadId thread);
std::string describe(const Trace& trace, const ThreadsTakeTurns& turns);
bool are_collective(const Trace& trace, const ThreadsTakeTurns& turns);
std::string describe(const Trace& trace, const WayOn& way);
// "2,046 communicator ids".
std::string describe(const Limit& limit);
// "it has 2,046 communicator ids".
std::string why_it_fails(const Limit& limit);
// "1 communicator and 2 requests".
std::string describe(const Holdings& held);
std::string describe(const MeasuredGrowth& growth);
std::string describe(const UncheckedBuffers& unchecked);
std::string describe(const Trace& trace, const FirstIntOverflow& first);
// "the loop at heat.c:59".
std::string describe(const LoopSource& loop);
std::string_view noun_for(Object object);
// "a, b and c".
std::string in_a_row(const std::vector<std::string>& parts);

// A visitor derives from this, and has a call operator for each alternative that it words.
class Sentences {
 public:
  Sentences(const Diagnosis& its_diagnosis, Finding& its_finding)
      : diagnosis(its_diagnosis), trace(its_diagnosis.trace()), finding(its_finding) {}

 protected:
  template <typename... Args>
  void summary(fmt::format_string<Args...> text, Args&&... args) const {
    finding.summary = fmt::format(text, std::forward<Args>(args)...);
  }
  template <typename... Args>
  void basis(fmt::format_string<Args...> text, Args&&... args) const {
    finding.basis = fmt::format(text, std::forward<Args>(args)...);
  }
  template <typename... Args>
  void note(fmt::format_string<Args...> text, Args&&... args) const {
    finding.notes.push_back(fmt::format(text, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void advise(fmt::format_string<Args...> text, Args&&... args) const {
    finding.advice.push_back(fmt::format(text, std::forward<Args>(args)...));
  }

  std::string who(const auto& whom) const { return mpirewind::who(trace, whom); }
  std::string at(EventRef event) const { return call_at(trace, event); }
  std::string culprits() const { return who(diagnosis.culprits); }
  // The one word or the other, by the number of culprits.
  const char* by_number(const char* one, const char* several) const {
    return diagnosis.culprits.size() == 1 ? one : several;
  }
  EventRef first() const { return diagnosis.calls.front().event; }
  Call first_call() const { return trace.call(first()); }
  const std::string& function() const { return finding.sites.front().call; }

  const Diagnosis& diagnosis;
  const Trace& trace;
  Finding& finding;
};

// Each of these has a file. A cause gives the summary, the basis, and the first notes and advice.
void word(const HangCause& cause, const Diagnosis& diagnosis, Finding& finding);
void word(const MisfitCause& cause, const Diagnosis& diagnosis, Finding& finding);
void word(const RuleCause& cause, const Diagnosis& diagnosis, Finding& finding);
void word(const ArgumentCause& cause, const Diagnosis& diagnosis, Finding& finding);
void word(const ResourceCause& cause, const Diagnosis& diagnosis, Finding& finding);
void word(const FaultCause& cause, const Diagnosis& diagnosis, Finding& finding);
void word(const BufferCause& cause, const Diagnosis& diagnosis, Finding& finding);
void word_basis_and_remarks(const Diagnosis& diagnosis, Finding& finding);
void word_doubts(const Assessment& assessment, Report& report);
void word_notes(const Assessment& assessment, Report& report);
SearchSummary word(const Coverage& coverage);
FaultRuns summary_of(const FaultSample& sample);

}  // namespace mpirewind
