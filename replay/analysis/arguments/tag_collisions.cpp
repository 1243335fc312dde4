#include "replay/analysis/arguments/tag_collisions.hpp"

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "replay/analysis/recorded_run.hpp"
#include "sim/program/loops/cycles.hpp"

namespace mpirewind {
namespace {

struct TaggedMessage {
  EventRef send;
  EventRef receive;
  std::int64_t tag = 0;
  std::int64_t step = 0;  // with each period of the steady cycles
};

// The messages that further cycles would repeat, and those that are sent outside the loop.
class SteadyMessages : public Observer {
 public:
  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    const Program& program = machine.program();
    const Operation& message = machine[send];
    const std::optional<std::uint64_t> cycle = program.cycle_of(message.origin);
    if (message.internal || (cycle && !program.cycles()->steady.holds(*cycle - 1))) return;
    by_channel[{message.comm, message.origin.thread, machine[receive].origin.thread}].push_back(
        {message.origin, machine[receive].origin, raw(message.tag),
         cycle ? program.tag_steps(message.origin).send : 0});
  }

  std::map<std::tuple<CommId, ThreadId, ThreadId>, std::vector<TaggedMessage>> by_channel;
};

bool counts_in_tags(const Program& program) {
  const Cycles& cycles = *program.cycles();
  for (const Loop& loop : cycles.loops) {
    for (Position at = loop.start(cycles.steady.first); at < loop.start(cycles.steady.end); ++at) {
      if (program.tag_steps({loop.thread(), at}).send != 0) return true;
    }
  }
  return false;
}

std::optional<std::uint64_t> cycle_of_collision(const Program& program, const TaggedMessage& counting,
                                                const TaggedMessage& other) {
  const bool overtakes = counting.send != other.send && counting.receive != other.receive &&
                         (counting.send < other.send) != (counting.receive < other.receive);
  const std::int64_t distance = other.tag - counting.tag;
  const std::int64_t closing = counting.step - other.step;
  if (!overtakes || closing == 0 || distance % closing != 0 || distance / closing <= 0) return std::nullopt;
  return program.cycle_of(counting.send).value() +
         static_cast<std::uint64_t>(distance / closing) * program.cycles()->steady.size();
}

}  // namespace

void doubt_colliding_tags(const Program& program, std::uint64_t cycles, Assessment& assessment) {
  if (!counts_in_tags(program)) return;
  SteadyMessages steady;
  RecordedRun recorded(program);
  recorded.observe(steady);
  if (!recorded.is_understood()) return;
  std::optional<std::pair<std::uint64_t, EventRef>> first;
  for (const auto& [channel, messages] : steady.by_channel) {
    for (const TaggedMessage& counting : messages) {
      for (std::size_t other = 0; counting.step != 0 && other < messages.size(); ++other) {
        const std::optional<std::uint64_t> cycle = cycle_of_collision(program, counting, messages[other]);
        if (cycle > program.cycles()->count() && cycle <= cycles && (!first || cycle < first->first))
          first = {*cycle, counting.send};
      }
    }
  }
  if (first) assessment.doubt(Doubt::Why::tags_collide, {}, first->second).count = first->first;
}

}  // namespace mpirewind
