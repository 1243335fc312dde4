#include "models/faults/fault.hpp"

#include <fmt/format.h>

#include "models/faults/values.hpp"
#include "models/resources.hpp"

namespace mpirewind {
namespace {

class FaultResolver {
 public:
  FaultResolver(const FaultSpec& spec, const Trace& trace, const Placement& placement)
      : spec_(&spec), placement_(&placement), values_(spec, trace, placement) {}

  Fault resolve() const {
    Fault fault{*spec_, onset(), process("rank")};
    fault.nodes = nodes(fault.process);
    if (const auto peer = whole("peer")) fault.peer = as<NodeId>(*peer);
    if (spec_->kind == FaultKind::delay_message) {
      fault.delay = time("for").value_or(Duration{});
    } else {
      fault.lasts = time("for");
      fault.delay = time("max").value_or(Duration{});
    }
    fault.down = time("down").value_or(Duration{});
    fault.up = time("up").value_or(Duration{});
    if (spec_->kind == FaultKind::link_flap && (fault.down == Duration{} || fault.up == Duration{})) {
      spec_->fail("'down' and 'up' take times above zero");
    }
    fault.factor = real("factor");
    if (const auto error = spec_->get("class")) values_.error(*error);
    if (strikes_messages(spec_->kind)) fault.messages = filter(fault);
    for (const auto& [key, value] : spec_->settings) {
      if (find_resource(key)) fault.limits.push_back(fmt::format("{}={}", key, values_.whole(key, value)));
    }
    return fault;
  }

 private:
  std::optional<std::uint64_t> whole(std::string_view key) const {
    const auto text = spec_->get(key);
    return text ? std::optional(values_.whole(key, *text)) : std::nullopt;
  }
  std::optional<Duration> time(std::string_view key) const {
    const auto nanoseconds = whole(key);
    return nanoseconds ? std::optional(Duration(*nanoseconds)) : std::nullopt;
  }
  double real(std::string_view key) const { return values_.real(key, spec_->get(key).value_or("1")); }
  ProcessId process(std::string_view key) const { return as<ProcessId>(whole(key).value_or(index(ProcessId::none))); }

  Onset onset() const {
    Onset onset{time("at").value_or(Duration{}), whole("cycle")};
    if (const auto name = spec_->get("in")) onset.call = values_.function(*name);
    if (onset.call || fails_call(spec_->kind)) {
      onset.nth_call = whole("nth").value_or(1);
    } else if (!strikes_messages(spec_->kind)) {
      onset.nth_call = whole("nth");
    }
    return onset;
  }

  std::vector<NodeId> nodes(ProcessId process) const {
    std::vector<NodeId> nodes;
    if (const auto side = spec_->get("nodes")) {
      for (const std::uint32_t node : values_.list("nodes", *side)) nodes.push_back(as<NodeId>(node));
    } else if (const auto node = whole("node")) {
      nodes.push_back(as<NodeId>(*node));
    } else if (process != ProcessId::none) {
      nodes.push_back(placement_->node_of(process));
    }
    return nodes;
  }

  MessageFilter filter(const Fault& fault) const {
    MessageFilter filter{process("from"), process("to")};
    if (filter.from == ProcessId::none && filter.to == ProcessId::none) filter.from = fault.process;
    if (const auto tag = whole("tag")) filter.tag = as<Tag>(*tag);
    if (const auto above = whole("above")) filter.above = Bytes{*above};
    if (const auto transport = spec_->get("transport")) filter.transport = values_.transport(*transport);
    filter.probability = real("probability");
    if (!fault.onset.call) filter.nth = whole("nth");
    filter.own_only = filter.nth.has_value();
    // A delay that is set off by a call means that call's message, and a loss means one unless more are asked for.
    const bool single =
        spec_->kind == FaultKind::lose_message || (spec_->kind == FaultKind::delay_message && fault.onset.call);
    if (single && !filter.nth && !fault.lasts && !spec_->get("probability")) filter.nth = 1;
    return filter;
  }

  const FaultSpec* spec_;
  const Placement* placement_;
  FaultValues values_;
};

}  // namespace

Fault resolve_fault(const FaultSpec& spec, const Trace& trace, const Placement& placement) {
  return FaultResolver(spec, trace, placement).resolve();
}

}  // namespace mpirewind
