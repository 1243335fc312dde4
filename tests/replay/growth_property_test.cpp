// Forecasts from a short recording, against running the same program until it meets the ceiling. The programs are
// seeded mixtures of leaks, inner loops, pools, caches, batches, set-up and teardown. MPIREWIND_PROGRAMS sets how many.
#include <fmt/format.h>

#include <cstdlib>
#include <deque>
#include <sstream>

#include "models/random.hpp"
#include "tests/support/audited.hpp"

namespace mpirewind::audited {
namespace {

// Carries out a program: it counts the communicators, and writes the calls down.
class Execution {
 public:
  static constexpr int ceiling = 400;

  int step = 0;
  std::optional<int> failed_in;  // counted from 1
  std::string text;

  int dup(int line) {
    if (++held_ > ceiling && !failed_in) failed_in = step + 1;
    text += fmt::format("Comm_dup world @a.c:{}:main -> c{}\n", line, made_);
    return made_++;
  }
  void use(int comm, int line) { text += fmt::format("Allreduce c{} @a.c:{}:main\n", comm, line); }
  void reduce(int line) { text += fmt::format("Allreduce world @a.c:{}:main\n", line); }
  void free(int comm, int line, const char* inside = "") {
    --held_;
    text += fmt::format("Comm_free c{} {} @a.c:{}:main\n", comm, inside, line);
  }
  void free_with_request(int comm, int line) {
    text += fmt::format("Send_init c{0} to=0 @a.c:{1}:main\nComm_free c{0} @a.c:{2}:main\n", comm, line, line + 1);
  }

 private:
  int held_ = 0;
  int made_ = 0;
};

// A part of the step has ten lines, and may have an inner loop on those from 3 to 6.
struct Part {
  enum Sort : std::uint8_t { leak, growing_leak, retained, cache, ring, batch, scratch, solver, sorts };

  Sort sort = leak;
  int every = 1;
  int phase = 0;
  int size = 1;
  int line = 0;
  std::deque<int> comms;

  bool leaks() const { return sort <= retained; }

  void run(Execution& run) {
    const bool is_due = run.step % every == phase;
    if (sort == leak || sort == growing_leak) {
      const int count = sort == growing_leak ? run.step + 1 : is_due ? size % 3 + 1 : 0;
      for (int made = 0; made < count; ++made) run.use(comms.emplace_back(run.dup(line + 4)), line + 5);
    } else if (sort == retained && is_due) {
      run.free_with_request(run.dup(line), line + 1);
    } else if (sort == cache) {
      if (run.step < size) comms.push_back(run.dup(line));
      run.use(comms[static_cast<std::size_t>(run.step % size)], line + 1);
    } else if (sort == ring || sort == batch) {
      const bool is_full = std::ssize(comms) == size;
      for (int freed = 0; is_full && freed < (sort == ring ? 1 : size); ++freed, comms.pop_front())
        run.free(comms.front(), line + 4);
      run.use(comms.emplace_back(run.dup(line + 7)), line + 8);
    } else if (sort == scratch && is_due) {
      const int first = run.dup(line);
      run.free(run.dup(line + 1), line + 2);
      run.free(first, line + 7);
    } else if (sort == solver) {
      for (int iteration = 0; iteration <= run.step * run.step % 7; ++iteration) run.reduce(line + 4);
    }
  }
};

struct Nest {
  static constexpr int step_line = 100;
  static constexpr int end_line = 200;

  int set_up = 0;
  int outputs = 0;
  int teardown = 0;  // none, by the program, or by a library
  std::vector<Part> parts;

  explicit Nest(std::uint64_t seed) {
    Random random(seed);
    const auto below = [&](std::uint64_t bound) { return static_cast<int>(random.between(0, bound - 1)); };
    set_up = below(2) * below(30);
    outputs = below(2) * below(150);
    teardown = below(3);
    for (int count = 1 + below(4), line = step_line + 10; count > 0; --count, line += 10) {
      const int every = 1 + below(2) * below(4);
      parts.push_back({as<Part::Sort>(below(Part::sorts)), every, below(every), 2 + below(3), line});
      if (parts.back().sort == Part::cache || parts.back().sort == Part::ring) parts.back().size = 2 + below(20);
    }
  }

  bool has(Part::Sort sort) const { return std::ranges::count(parts, sort, &Part::sort) > 0; }

  std::string declarations() const {
    std::string loops = fmt::format("10-12,{}-{},{}-{},{}-{}", step_line, end_line - 1, end_line, end_line + 1,
                                    end_line + 10, end_line + 11);
    for (const Part& part : parts) loops += fmt::format(",{}-{}", part.line + 3, part.line + 6);
    return on_mpich + "source a.c loops=" + loops + fmt::format(" steps={0}-{0}\n0:\n", step_line);
  }

  Execution run(int steps) const {
    Execution run;
    std::vector<Part> state = parts;
    std::vector<int> fields;
    for (int field = 0; field < set_up; ++field) run.use(fields.emplace_back(run.dup(11)), 12);
    for (; run.step < steps && !run.failed_in; ++run.step) {
      run.reduce(step_line + 1);
      if (!fields.empty()) run.use(fields[static_cast<std::size_t>(run.step * 7 % set_up / 2)], step_line + 2);
      if (!fields.empty()) run.use(fields.front(), step_line + 3);
      for (Part& part : state) part.run(run);
    }
    for (int output = 0; output < outputs; ++output) run.reduce(end_line + 1);
    for (const Part& part : state) {
      for (const int comm : teardown == 0 ? std::deque<int>() : part.comms)
        run.free(comm, end_line + (teardown == 1 ? 11 : 20), teardown == 1 ? "" : "@/usr/lib/l.c:5:shut_down");
    }
    return run;
  }
};

std::optional<std::uint64_t> failing_cycle_in(const Report& report) {
  if (count_of(report, Kind::exhaustion) == 0) return std::nullopt;
  const Finding finding = the(Kind::exhaustion, report);
  EXPECT_EQ(finding.severity, Severity::error);
  return finding.first_failing_cycle;
}

TEST(GrowthProperty, AForecastAgreesWithRunningToTheCeiling) {
  const char* wanted = std::getenv("MPIREWIND_PROGRAMS");
  const std::uint64_t count = wanted == nullptr ? 100 : std::stoull(wanted);
  constexpr int horizon = 2000;
  std::array<int, 2> by_outcome{};
  for (std::uint64_t seed = 0; seed < count && !HasFailure(); ++seed) {
    const Nest nest(seed);
    const Execution recorded = nest.run(nest.has(Part::growing_leak) ? 24 : 40 + static_cast<int>(seed % 11));
    if (recorded.failed_in) continue;
    const std::optional<int> real = nest.run(horizon).failed_in;
    const std::string text = nest.declarations() + recorded.text;
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const WhatIf what_if{.cycles = horizon, .limits = {fmt::format("communicators={}", Execution::ceiling)}};
    EXPECT_EQ(failing_cycle_in(checked(text, what_if)), real) << text;
    if (seed % 5 == 0) {
      EXPECT_EQ(failing_cycle_in(replayed(text, what_if)), real) << text;
    }
    const Report plain = checked(text);
    if (!real) {
      EXPECT_EQ(verdict_of(plain), Verdict::pass) << to_json(plain);
    } else if (nest.teardown != 1 && !nest.has(Part::growing_leak)) {
      EXPECT_EQ(verdict_of(plain), Verdict::fail) << to_json(plain) << text;
    }
    ++by_outcome.at(real ? 1 : 0);
  }
  EXPECT_THAT(by_outcome, testing::Each(testing::Gt(count / 5)));
}

// A step leaks by the throw of a die.
TEST(GrowthProperty, TheRangeForUnevenGrowthHoldsTheRealCycle) {
  constexpr std::uint64_t count = 100;
  std::uint64_t held = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    const auto run_for = [&](int steps) {
      Execution run;
      for (Random random(seed); run.step < steps && !run.failed_in; ++run.step) {
        run.reduce(2);
        if (random.between(0, 1 + seed % 4) == 0) run.dup(3);
      }
      return run;
    };
    const Report report = checked(on_mpich + "source a.c loops=1-4\n0:\n" + run_for(150).text,
                                  {.limits = {fmt::format("communicators={}", Execution::ceiling)}});
    EXPECT_EQ(the(Kind::leak, report).severity, Severity::error) << seed;
    for (std::string note : the(Kind::exhaustion, report).notes) {
      std::erase(note, ',');
      std::istringstream words(note.substr(std::min(note.find("between cycles"), note.size())));
      std::string word;
      int earliest = 0;
      int latest = 0;
      if (!(words >> word >> word >> earliest >> word >> latest)) continue;
      const int real = run_for(INT32_MAX).failed_in.value();
      held += earliest <= real && real <= latest && latest < 8 * earliest ? 1 : 0;
    }
  }
  EXPECT_GE(held, count - 3);
}

}  // namespace
}  // namespace mpirewind::audited
