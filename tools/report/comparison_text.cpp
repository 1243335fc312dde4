#include "tools/report/comparison_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tools/report/wording/extrapolated.hpp"
#include "traces/describe.hpp"
#include "traces/divergence.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr auto contrast_phrases = std::to_array<std::string_view>(
    {"another function", "the same function from another place", "other arguments", "another result", "another end",
     "one run makes no more calls", "it returned in one run only"});
static_assert(contrast_phrases.size() == index(Contrast::unfinished) + 1);

class ComparisonPrinter {
 public:
  ComparisonPrinter(const Trace& good, const Trace& bad, std::size_t shown_max)
      : good_(&good), bad_(&bad), shown_max_(shown_max) {}

  std::string print(const Comparison& comparison) {
    line(comparison.same()                   ? "the runs make the same calls, with the same results"
         : comparison.differs_only_in_gaps() ? "the runs differ only in what a trace does not hold"
                                             : "the runs differ");
    print_circumstances(comparison);
    std::vector<ProcessId> unshown;
    for (std::size_t group = 0; group < comparison.partings.size(); ++group) {
      const Parting& parting = comparison.partings[group];
      if (group < shown_max_) print_parting(parting);
      if (group >= shown_max_) unshown.insert(unshown.end(), parting.processes.begin(), parting.processes.end());
    }
    if (!comparison.same() && !(unshown.empty() && comparison.alike.empty())) line("");
    if (!unshown.empty()) line(describe(*bad_, unshown) + ": other differences, which --all shows");
    if (!comparison.same() && !comparison.alike.empty()) line(describe(*bad_, comparison.alike) + ": no difference");
    return std::move(text_);
  }

 private:
  static std::string_view name_of(const Trace& own, const Trace& other, std::string_view usual) {
    if (is_extrapolated(own) == is_extrapolated(other)) return usual;
    return is_extrapolated(own) ? "foreseen" : "real";
  }

  void line(std::string_view text) { text_ += printable(text) + '\n'; }

  void print_circumstances(const Comparison& comparison) {
    if (!comparison.only_in_good.empty())
      line(fmt::format("  only the {} run has {}", good_name_, describe(*good_, comparison.only_in_good)));
    if (!comparison.only_in_bad.empty())
      line(fmt::format("  only the {} run has {}", bad_name_, describe(*bad_, comparison.only_in_bad)));
    if (good_->library != bad_->library && !good_->library.empty() && !bad_->library.empty()) {
      line(fmt::format("  the {} run used {}", good_name_, good_->library));
      line(fmt::format("  the {} run used {}", bad_name_, bad_->library));
    }
    print_own_facts(good_name_, *good_, *bad_);
    print_own_facts(bad_name_, *bad_, *good_);
  }

  void print_own_facts(std::string_view name, const Trace& own, const Trace& other) {
    if (const auto provenance = provenance_of(own))
      line(fmt::format("  the {} trace is {}", name, describe(*provenance)));
    for (const auto& setting : own.settings) {
      if (!is_provenance_setting(setting.first) && !other.settings.empty() &&
          std::ranges::count(other.settings, setting) == 0)
        line(fmt::format("  only the {} run has {}={}", name, setting.first, setting.second));
    }
    const std::size_t shown = std::min(own.gaps.size(), shown_max_);
    for (const Gap& gap : std::span(own.gaps).first(shown))
      line(fmt::format("  the {} trace has a gap: {}", name, gap.cause));
    if (shown < own.gaps.size())
      line(fmt::format("  and {}, which --all shows", format_count(own.gaps.size() - shown, "more gap")));
  }

  void print_parting(const Parting& parting) {
    const bool several = parting.processes.size() > 1;
    line("");
    line(fmt::format("{} {} after {}{}: {}", describe(*bad_, parting.processes), several ? "part" : "parts",
                     format_count(parting.first.calls_before, "call"),
                     several ? " of rank " + bad_->name_of(parting.example) : "",
                     contrast_phrases.at(index(parting.first.contrast))));
    print_difference(parting.first);
    if (!parting.path) return;
    line(fmt::format("  then after {}: {}", format_count(parting.path->calls_before, "call"),
                     contrast_phrases.at(index(parting.path->contrast))));
    print_difference(*parting.path);
  }

  static Stack stack_at(const Trace& trace, EventRef event) {
    const bool exists = event.thread != ThreadId::none && event.position < trace[event.thread].events.size();
    return exists ? trace.sites[trace.call(event).site] : Stack();
  }

  void print_difference(const Difference& difference) {
    const Stack good = stack_at(*good_, difference.good);
    const Stack bad = stack_at(*bad_, difference.bad);
    const bool parts_in_code = difference.contrast <= Contrast::place;
    print_side(good_name_, *good_, difference.good, parts_in_code ? describe_branch(good, bad) : describe(good));
    print_side(bad_name_, *bad_, difference.bad, parts_in_code ? describe_branch(bad, good) : describe(bad));
    if (difference.contrast == Contrast::arguments)
      print_lists(good_->call(difference.good), bad_->call(difference.bad));
  }

  // A call's own line leaves these out.
  void print_lists(const Call& good, const Call& bad) {
    const auto differ = [&](ListId Call::*list) {
      return good.*list != ListId::none && bad.*list != ListId::none &&
             good_->lists[good.*list] != bad_->lists[bad.*list];
    };
    if (differ(&Call::agreed))
      line(fmt::format("  the {} one passes {}, and the {} one {}", good_name_, describe_agreed(*good_, good),
                       bad_name_, describe_numbers(bad_->lists[bad.agreed])));
    if (differ(&Call::displacements) && semantics(good.function).action == Action::collective &&
        semantics(good.function).makes == Object::none)
      line(fmt::format("  the {} one has the displacements {}, and the {} one {}", good_name_,
                       describe_numbers(good_->lists[good.displacements]), bad_name_,
                       describe_numbers(bad_->lists[bad.displacements])));
  }

  void print_side(std::string_view name, const Trace& trace, EventRef event, const std::string& place) {
    const std::string label = fmt::format("{:<{}}", name, std::max(good_name_.size(), bad_name_.size()));
    if (event.thread == ThreadId::none) return line(fmt::format("  {}  has no such thread", label));
    const Thread& thread = trace[event.thread];
    if (event.position == thread.events.size())
      return line(fmt::format("  {}  {}", label, describe(trace, trace[thread.process].ending)));
    const Call call = trace.call(event);
    const std::string result = describe_result(trace, call);
    line(fmt::format("  {}  {}{}{}", label, describe(trace, call), result.empty() ? "" : " -> " + result,
                     place.empty() ? "" : "   " + place));
  }

  const Trace* good_;
  const Trace* bad_;
  std::string_view good_name_ = name_of(*good_, *bad_, "good");
  std::string_view bad_name_ = name_of(*bad_, *good_, "bad");
  std::size_t shown_max_;  // of the groups, and of each trace's gaps
  std::string text_;
};

}  // namespace

std::string comparison_text(const Trace& good, const Trace& bad, const Comparison& comparison, std::size_t groups_max) {
  return ComparisonPrinter(good, bad, groups_max).print(comparison);
}

}  // namespace mpirewind
