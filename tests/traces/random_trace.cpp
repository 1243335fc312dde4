#include "tests/traces/random_trace.hpp"

#include <random>

#include "traces/names.hpp"
#include "traces/predefined.hpp"

namespace mpirewind {
namespace {

class TraceDice {
 public:
  explicit TraceDice(std::uint64_t seed) : engine_(seed) {}

  Trace roll() {
    trace_.library = text();
    if (sometimes()) trace_.launcher_status = number(200) - 1;
    if (sometimes()) trace_.settings.emplace_back(text(), text());
    if (sometimes()) trace_.blind_spots.push_back(text());
    if (sometimes()) trace_.sources = {{text(), {{3, 20}, {5, 5, 3}}, {{7, 9}, {12, 12}}}, {text()}};
    for (auto jobs = number(3); jobs >= 0; --jobs)
      trace_.add_job(static_cast<std::uint32_t>(number(3)) + 1, sometimes());
    if (sometimes())
      trace_.gaps.push_back(
          {sometimes() ? ProcessId::none : as<ProcessId>(trace_.processes.size() - 1), text(), sometimes()});
    if (sometimes()) trace_.injections = {{"crash:rank=9"}, {text(), {as<ProcessId>(trace_.processes.size() - 1)}}};
    for (std::size_t process = 0; process < trace_.processes.size(); ++process) fill(as<ProcessId>(process));
    trace_.seal();
    return std::move(trace_);
  }

 private:
  std::int64_t number(std::uint64_t below) { return static_cast<std::int64_t>(engine_() % below); }
  bool sometimes() { return number(4) == 0; }
  std::int64_t any_size() { return sometimes() ? number(std::uint64_t{1} << 40) - 5 : number(4); }
  Duration time() { return Duration(sometimes() ? number(5'000'000'000) : 0); }

  template <typename Enum>
  Enum named() {
    return as<Enum>(sometimes() ? number(names_of<Enum>.size()) : 0);
  }
  Rank rank() { return as<Rank>(sometimes() ? INT32_MIN + number(4) : number(6) - 2); }
  Tag tag() { return as<Tag>(sometimes() ? INT32_MIN + number(2) : number(6) - 2); }
  Handle handle() { return sometimes() ? as<Handle>(number(9) - 3) : Handle::none; }
  Status status() { return sometimes() ? Status{rank(), tag(), {static_cast<std::uint64_t>(number(99))}} : Status{}; }

  Assertions assertions() {
    Assertions assertions = sometimes() ? Assertions::none() : Assertions{};
    while (sometimes()) assertions.add(as<Assertion>(number(names_of<Assertion>.size())));
    return assertions;
  }

  std::string text() {
    constexpr auto pieces = std::to_array<std::string_view>(
        {"a", "Zz", "7", " ", "\"",     "\\",     "\n",   "\r",   "#",    ";",   "{", "=",
         ",", "->", "@", "é", "\u00a0", "\ufeff", "\x1b", "\xff", "none", "end", "(", "~2"});
    std::string text;
    for (auto length = number(4); length > 0; --length) text += pieces.at(engine_() % pieces.size());
    return text;
  }

  template <typename Entry>
  ListId list_of(const Entry& entry) {
    List list;
    for (auto length = sometimes() ? number(7) : 0; length > 0; --length) list.push_back(entry());
    return trace_.lists.intern(list);
  }
  ListId list() {
    std::int64_t last = number(5) - 2;
    return list_of([&] { return sometimes() ? any_size() : ++last; });
  }

  TypeId type() {
    if (!sometimes())
      return trace_.types.intern(sometimes() ? untyped_bytes() : predefined_type("double").value_or(Datatype{}));
    if (sometimes()) return as<TypeId>(number(3));
    Datatype type{text(), {static_cast<std::uint64_t>(number(99))}, any_size(), any_size(), any_size(), any_size()};
    for (auto runs = number(3); runs > 0; --runs)
      type.signature.push_back({text(), {4}, static_cast<std::uint64_t>(number(9)) + 1});
    if (sometimes()) type.layout = {number(9) - 4, number(9) + 1, 1, number(9) + 1, number(99)};
    return trace_.types.intern(type);
  }

  SiteId site() {
    Stack stack;
    for (auto depth = number(3); depth > 0; --depth) {
      stack.push_back({text(), sometimes() ? engine_() : 0, text(), text(), static_cast<std::uint32_t>(number(3))});
    }
    return trace_.sites.intern(stack);
  }

  Side side() {
    if (number(2) == 0) return {};
    return {any_size(),
            rank(),
            tag(),
            type(),
            list(),
            list_of([&] { return raw(type()); }),
            list_of([&] { return raw(rank()); })};
  }

  Call call() {
    Call call{as<Function>(number(sometimes() ? function_count : 45)),
              named<Outcome>(),
              named<ErrorClass>(),
              named<Reduction>(),
              sometimes(),
              sometimes(),
              sometimes(),
              site(),
              handle(),
              handle(),
              handle(),
              handle(),
              sometimes() ? rank() : Rank::none,
              list(),
              list(),
              trace_.texts.intern(sometimes() ? text() : ""),
              list(),
              sometimes() ? any_size() : 0,
              side(),
              side(),
              status(),
              list(),
              assertions(),
              sometimes(),
              named<Address>(),
              sometimes(),
              sometimes() ? number(99) - 9 : no_displacement,
              list(),
              list()};
    const Action action = semantics(call.function).action;
    if (action == Action::start || action == Action::complete || action == Action::inspect) {
      call.items = list_of([&] { return number(6); });
      std::vector<Completion> completions;
      for (std::uint32_t at = 0; at < trace_.lists[call.items].size(); ++at) {
        if (sometimes()) completions.push_back({at, status(), sometimes()});
      }
      call.results = trace_.intern(completions);
    }
    return call;
  }

  void fill(ProcessId process) {
    while (sometimes()) trace_.add_thread(process);
    trace_[process].host = trace_.texts.intern(text());
    trace_[process].pid = any_size();
    trace_[process].ending = {named<Fate>(), static_cast<int>(number(3)), site(), time(), sometimes(), sometimes()};
    trace_[process].ending.window_loop = sometimes()   ? LoopExit::fixed
                                         : sometimes() ? LoopExit::unknown
                                                       : LoopExit::found;
    while (sometimes())
      trace_[process].ending.stacks.push_back(
          {sometimes() ? std::nullopt : std::optional<std::uint32_t>(number(3)), site()});
    for (const ThreadId thread : trace_[process].threads) {
      Duration clock{};
      for (auto events = number(12); events > 0; --events) {
        const Timing timing{clock += time(), time(), sometimes() ? engine_() % 1000 : 1, sometimes()};
        trace_.append(thread, {call(), timing});
      }
    }
  }

  std::mt19937_64 engine_;
  Trace trace_;
};

}  // namespace

Trace random_trace(std::uint64_t seed) { return TraceDice(seed).roll(); }

}  // namespace mpirewind
