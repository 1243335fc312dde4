// A Program is what we believe each thread would do, and is all that the Machine sees. It is the recorded sequence,
// read in place through a cursor that is just an EventRef, plus a Belief about each call that can react to a result.
#pragma once

#include <cstdint>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

class Program {
 public:
  // `scale` multiplies the size of every message and receive buffer. The trace must outlive the program.
  explicit Program(const Trace& trace, double scale = 1);

  const Trace& trace() const { return *trace_; }
  double scale() const { return scale_; }
  Position length(ThreadId thread) const { return (*trace_)[thread].events.size(); }
  const Call& call(EventRef event) const { return (*trace_)[event.thread].events.call(event.position); }
  ProcessId process_of(ThreadId thread) const { return (*trace_)[thread].process; }

  // The time that the thread spent outside MPI before this call.
  Duration compute_before(EventRef event) const;

  // The size of one half of a call; `member` picks from the lists of a v or w collective.
  Bytes size(const Side& side, std::size_t member = 0) const;

 private:
  const Trace* trace_;
  double scale_;
};

}  // namespace mpirewind
