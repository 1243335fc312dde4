// The state behind a Program, for the files that implement it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "sim/program/bindings/counting_tags.hpp"
#include "sim/program/loops/recounted.hpp"
#include "sim/program/program.hpp"
#include "sim/program/selects/inference.hpp"

namespace mpirewind {

// With another count in the main loop, selects are inferred from a sample with only a few more rounds than recorded.
struct Program::Inferred {
  explicit Inferred(const Trace& recording) : Inferred(recording, recording) {}
  Inferred(std::shared_ptr<const Recounted> whole, std::shared_ptr<const Recounted> its_sample)
      : Inferred(whole->trace(), its_sample->trace()) {
    readings = {whole->cycles()};
    recounted = std::move(whole);
    sample = std::move(its_sample);
  }

  bool is_sampled() const { return sample != recounted; }
  EventRef in_sample(EventRef event) const { return is_sampled() ? recounted->in_sample(*sample, event) : event; }

  const Trace& trace;
  std::shared_ptr<const Trace> owned;
  std::shared_ptr<const Recounted> recounted;
  std::shared_ptr<const Recounted> sample;
  Selects selects;
  OpenOrders orders;
  std::optional<CycleLine> cycle_at;

  // The rest is filled on demand.
  Statements statements{trace};
  std::map<ThreadId, ThreadLoops> loops;
  std::optional<std::vector<Cycles>> readings;
  std::multimap<ThreadId, const Loop*> cycle_loops;
  std::optional<CountingTags> counting_tags;
  std::optional<RelativeTags> relative_tags;
  std::optional<EventLoops> event_loops;
  std::optional<std::map<EventRef, ThreadTurn>> thread_turns;

 private:
  Inferred(const Trace& whole, const Trace& read) : trace(whole), selects(read), orders(find_open_orders(read)) {}
};

}  // namespace mpirewind
