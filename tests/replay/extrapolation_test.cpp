// Each program is a function that writes its text trace at any scale, so the real run is at hand to compare with.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bit>

#include "replay/tasks/check.hpp"
#include "replay/tasks/replay.hpp"
#include "sim/program/hash.hpp"
#include "tests/support/reports.hpp"
#include "tools/report/wording/extrapolated.hpp"
#include "traces/comparison.hpp"
#include "traces/error.hpp"
#include "traces/formats/text.hpp"
#include "traces/validate.hpp"

namespace mpirewind::extrapolation_tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Caller {
  int r = 0;
  int n = 0;
  int s = 0;
  std::string text;

  template <typename... Args>
  void at(int line, fmt::format_string<Args...> call, Args&&... args) {
    text += fmt::format("{}: {} @app.c:{}\n", r, fmt::format(call, std::forward<Args>(args)...), line);
  }
};

using App = std::function<void(Caller&)>;

Trace run_of(const App& app, Scale scale) {
  Caller run{0, static_cast<int>(scale.ranks), static_cast<int>(scale.size), fmt::format("ranks {}\n", scale.ranks)};
  for (; run.r < run.n; ++run.r) app(run);
  return parse_text_trace(run.text);
}

Extrapolation laws_of(const App& app, const std::vector<Scale>& recorded, Scale target) {
  std::vector<RecordingAtSize> recordings;
  recordings.reserve(recorded.size());
  for (const Scale scale : recorded) recordings.push_back({"run", run_of(app, scale), scale.size});
  return {std::move(recordings), target};
}

Trace trace_from(const Extrapolation& laws) {
  Extrapolated result = laws.at(laws.target());
  add_gaps(result);
  validate(result.trace);
  return std::move(result.trace);
}

Trace extrapolated(const App& app, const std::vector<Scale>& recorded, Scale target) {
  return trace_from(laws_of(app, recorded, target));
}

std::vector<std::string> gaps_of(const Trace& trace) {
  std::vector<std::string> causes;
  for (const Gap& gap : trace.gaps) causes.push_back(gap.cause);
  return causes;
}

testing::AssertionResult foresees(const App& app, const std::vector<Scale>& recorded, Scale target) {
  const Extrapolation laws = laws_of(app, recorded, target);
  const Trace trace = trace_from(laws);
  if (trace.gaps.empty() && compare_runs(run_of(app, laws.target()), trace).same()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(gaps_of(trace)) << '\n' << laws_text(laws);
}

void ring(Caller& p) {
  for (int step = 0; step < 3; ++step)
    p.at(1, "Sendrecv to={} from={} tag={} bytes={}", (p.r + 1) % p.n, (p.r + p.n - 1) % p.n, step, 8 * p.n);
}

// The first extent is that of the axis along which ranks run fastest.
App stencil(const std::map<int, std::vector<int>>& extents, bool periodic) {
  return [=](Caller& p) {
    for (int step = 0; step < 2; ++step) {
      int stride = 1;
      for (const int extent : extents.at(p.n)) {
        const int at = p.r / stride % extent;
        for (const int to : {at - 1, at + 1}) {
          if (!periodic && (to < 0 || to == extent)) continue;
          p.at(1, "Irecv from={} bytes=80", p.r + ((to + extent) % extent - at) * stride);
          p.at(2, "Isend to={} bytes=80", p.r + ((to + extent) % extent - at) * stride);
        }
        stride *= extent;
      }
      p.at(3, "Waitall");
    }
  };
}

const std::map<int, std::vector<int>> squares{{9, {3, 3}}, {16, {4, 4}}, {25, {5, 5}}, {49, {7, 7}}};

void butterfly(Caller& p) {
  for (int mask = 1; mask < p.n; mask *= 2) {
    if ((p.r ^ mask) < p.n) p.at(1, "Sendrecv to={0} from={0} bytes={1}", p.r ^ mask, 16 * mask);
  }
}

TEST(Extrapolation, FollowsARing) { EXPECT_TRUE(foresees(ring, {{3}, {4}, {6}}, {37})); }

TEST(Extrapolation, FollowsOpenAndPeriodicGrids) {
  for (const bool periodic : {false, true}) {
    EXPECT_TRUE(foresees(stencil(squares, periodic), {{9}, {16}, {25}}, {49}));
    EXPECT_TRUE(
        foresees(stencil({{6, {2, 3}}, {12, {3, 4}}, {20, {4, 5}}, {35, {5, 7}}}, periodic), {{6}, {12}, {20}}, {35}));
  }
  const App box = stencil({{12, {2, 2, 3}}, {18, {2, 3, 3}}, {27, {3, 3, 3}}, {36, {3, 3, 4}}, {80, {4, 4, 5}}}, false);
  EXPECT_TRUE(foresees(box, {{12}, {18}, {27}, {36}}, {80}));
}

TEST(Extrapolation, FollowsTreesAndButterflies) {
  const App binomial = [](Caller& p) {
    for (int mask = 1; mask < p.n; mask *= 2) {
      if ((p.r & mask) != 0) return p.at(1, "Send to={}", p.r - mask);
      if (p.r + mask < p.n) p.at(2, "Recv from={} bytes=8", p.r + mask);
    }
  };
  const App heap = [](Caller& p) {
    if (p.r > 0) p.at(1, "Recv from={} bytes=8", (p.r - 1) / 2);
    for (int child = 2 * p.r + 1; child < std::min(2 * p.r + 3, p.n); ++child) p.at(2, "Send to={}", child);
  };
  for (const App& app : {binomial, heap, App(butterfly)}) EXPECT_TRUE(foresees(app, {{4}, {7}, {12}}, {45}));
  EXPECT_TRUE(foresees(butterfly, {{4}, {8}, {16}}, {64}));
}

TEST(Extrapolation, SharesOutAProblemAmongMoreRanks) {
  const App app = [](Caller& p) {
    const auto share = [&](int rank) { return p.s / p.n + (rank < p.s % p.n ? 1 : 0); };
    for (int peer = 1; p.r == 0 && peer < p.n; ++peer) p.at(1, "Send to={} count={} type=int", peer, share(peer));
    if (p.r > 0) p.at(2, "Recv from=0 count={} type=int", share(p.r));
    std::string counts = std::to_string(share(0));
    for (int peer = 1; peer < p.n; ++peer) counts += fmt::format(",{}", share(peer));
    p.at(3, "Allgatherv counts={} type=int", counts);
  };
  EXPECT_TRUE(foresees(app, {{3, 50}, {3, 71}, {3, 100}, {4, 71}, {6, 100}}, {17, 1000}));
}

TEST(Extrapolation, GivesEachSiteItsOwnLaw) {
  const App app = [](Caller& p) {
    p.at(1, "Bcast bytes=4");
    p.at(2, "Bcast count={} type=double", p.s * p.s);
    p.at(3, "Bcast count={} type=double", (p.s + 2) * (p.s + 2) * (p.s + 2));
    for (int plane = 0; plane < p.s; ++plane) p.at(4, "Bcast root={} bytes=8", plane % p.n);
  };
  EXPECT_TRUE(foresees(app, {{2, 3}, {2, 5}, {2, 8}}, {0, 100}));
}

TEST(Extrapolation, FindsAMeshThatTheProgramKeepsFixed) {
  const App app = [](Caller& p) { p.at(1, "Allreduce count={} type=double", 3600 / squares.at(p.n)[0]); };
  const Extrapolation laws = laws_of(app, {{9}, {16}, {25}}, {49});
  // 7 does not divide the mesh, and the recordings do not show which way the program rounds.
  EXPECT_THAT(gaps_of(trace_from(laws)), ElementsAre(HasSubstr("the size of MPI_Allreduce at app.c:1")));
}

TEST(Extrapolation, FollowsCallsOnTheCommunicatorsOfASplit) {
  const App app = [](Caller& p) {
    const int side = squares.at(p.n)[0];
    const int x = p.r % side;
    p.text += fmt::format("{}: Comm_split members={}-{} @app.c:1 -> row\n", p.r, p.r - x, p.r - x + side - 1);
    p.at(2, "Sendrecv row to={} from={} bytes=8", (x + 1) % side, (x + side - 1) % side);
    for (int root = 0; root < side; ++root) p.at(3, "Bcast row root={}", root);
    p.at(4, "Comm_free row");
  };
  EXPECT_TRUE(foresees(app, {{9}, {16}, {25}}, {49}));
}

TEST(Extrapolation, SaysNothingOfCountsUnlikeTheRecordedOnes) {
  const Trace oblong = extrapolated(stencil(squares, false), {{9}, {16}, {25}}, {24});
  const Trace uneven = extrapolated(butterfly, {{4}, {8}, {16}}, {24});
  // One extent was always 2, so nothing shows what follows from it.
  const Trace wider = extrapolated(stencil({{6, {2, 3}}, {8, {2, 4}}, {10, {2, 5}}}, false), {{6}, {8}, {10}}, {16});
  for (const Trace* trace : {&oblong, &uneven, &wider}) {
    const Report report = check_report(*trace, {});
    EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
    EXPECT_THAT(report.findings, IsEmpty());
  }
}

TEST(Extrapolation, TestsALawOnTheLastRecording) {
  const auto app = [](int last) {
    return [=](Caller& p) { p.at(1, "Bcast bytes={}", p.n == 8 ? last : 100 * p.n + 7); };
  };
  EXPECT_TRUE(foresees(app(807), {{2}, {4}, {8}}, {50}));
  const Trace trace = extrapolated(app(808), {{2}, {4}, {8}}, {50});
  EXPECT_THAT(gaps_of(trace), ElementsAre("the size of MPI_Bcast at app.c:1 fits no law"));
  const Report report = check_report(trace, {});
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
  EXPECT_THAT(report.findings, IsEmpty());
}

TEST(Extrapolation, NeedsToSeeEachCallAlongBothAxes) {
  const App app = [](Caller& p) {
    p.at(1, "Bcast bytes={}", 1000 * (p.s + 2 * p.n));
    if (p.r >= 3) p.at(2, "Bcast self bytes={}", p.s);
  };
  EXPECT_THAT(gaps_of(extrapolated(app, {{3, 8}, {3, 16}, {3, 24}, {5, 8}, {7, 8}}, {20, 100})),
              ElementsAre(HasSubstr("size of MPI_Bcast at app.c:1"), HasSubstr("size of MPI_Bcast at app.c:2")));
}

TEST(Extrapolation, DoesNotMakeUpACallToNobody) {
  const App app = [](Caller& p) { p.at(1, "Sendrecv to={0} from={0} bytes=8", p.r ^ 1); };
  EXPECT_THAT(gaps_of(extrapolated(app, {{2}, {12}, {16}}, {21})), ElementsAre(HasSubstr("(rank 20)")));
}

TEST(Extrapolation, PiecesNoLawTogetherFromUnrelatedCases) {
  const App app = [](Caller& p) { p.at(1, "Bcast self bytes={}", 1 + std::bit_width(static_cast<unsigned>(p.r))); };
  EXPECT_THAT(gaps_of(extrapolated(app, {{5}, {8}, {13}}, {40})), ElementsAre(HasSubstr("fits no law")));
}

TEST(Extrapolation, TakesNoNoiseForALaw) {
  for (int seed = 0; seed < 3; ++seed) {
    const App app = [seed](Caller& p) {
      p.at(1, "Bcast bytes={}", 1000 + hash_of(seed, p.n) % 1000);
      p.at(2, "Bcast self bytes={}", 1 + hash_of(seed, p.n, p.r) % 4);
      if (hash_of(seed, p.r, p.n) % 2 == 0) p.at(3, "Barrier self");
    };
    EXPECT_THAT(gaps_of(extrapolated(app, {{5}, {8}, {12}}, {20})),
                ElementsAre(HasSubstr("app.c:1"), HasSubstr("app.c:2"), HasSubstr("app.c:3")))
        << seed;
  }
}

TEST(Extrapolation, NamesCallsThatAreLeftWithoutAPartner) {
  // Ranks pair off, and no recording shows what the last of an odd number does.
  const App app = [](Caller& p) { p.r % 2 == 0 ? p.at(1, "Recv from=any bytes=8") : p.at(2, "Send to={}", p.r - 1); };
  const Trace trace = extrapolated(app, {{4}, {12}, {16}}, {21});
  EXPECT_THAT(gaps_of(trace), testing::Not(IsEmpty()));
  EXPECT_THAT(check_report(trace, {}).findings, IsEmpty());
}

TEST(Extrapolation, LeavesTheMatchesOfWildcardsToTheSearch) {
  const App app = [](Caller& p) {
    if (p.r > 0) return p.at(1, "Send to=0");
    std::map<std::uint64_t, int> order;
    for (int peer = 1; peer < p.n; ++peer) order[hash_of(peer, p.n)] = peer;
    for (const auto& [key, peer] : order) p.text += fmt::format("0: Recv from=any bytes=8 @app.c:2 -> from={}\n", peer);
  };
  const Trace trace = extrapolated(app, {{4}, {6}, {9}}, {30});
  EXPECT_EQ(trace.census.calls, 2 * 30 + 2 * 29);
  EXPECT_EQ(verdict_of(check_report(trace, {})), Verdict::pass);
}

TEST(Extrapolation, GivesTheSmallestScaleThatFails) {
  // 64 B for each rank and cell pass an eager limit of 4,096 B from 33 ranks with 2 cells, and from 2 cells with 40
  // ranks.
  const App app = [](Caller& p) {
    p.at(1, "Send to={} bytes={}", (p.r + 1) % p.n, 64 * p.n * p.s);
    p.at(2, "Recv from={} bytes={}", (p.r + p.n - 1) % p.n, 64 * p.n * p.s);
  };
  const Extrapolation laws = laws_of(app, {{3, 1}, {3, 2}, {3, 3}, {4, 1}, {6, 2}}, {40, 2});
  const Trace trace = trace_from(laws);
  const Request request{{.library = "openmpi-4.1", .eager_limit = Bytes{4097}}};
  const Assessor task = [](const Program& program, const Request& asked) { return check(program, asked); };
  const Assessment found = task(Program(trace), request);
  ASSERT_EQ(found.diagnoses.size(), 1);
  EXPECT_THAT(word(found.diagnoses.front()).basis, HasSubstr("rests on extrapolation to 40 ranks at size 2"));
  const std::vector<FirstFailures> first = find_onsets(laws, found, task, request);
  EXPECT_EQ(first.at(0).ranks.value().value, 33);
  EXPECT_EQ(first.at(0).size.value().value, 2);
}

TEST(Extrapolation, TakesNoCallForOneThatWasSeenToReturn) {
  const App app = [](Caller& p) {
    p.at(1, "Send to={} bytes={}", (p.r + 1) % p.n, 100 * p.s);
    p.at(2, "Recv from={} bytes={}", (p.r + p.n - 1) % p.n, 100 * p.s);
  };
  Trace trace = extrapolated(app, {{2, 1}, {2, 2}, {2, 3}}, {0, 10000});
  trace.library = "Open MPI v4.1.4";
  EXPECT_EQ(verdict_of(replay_report(trace, {})), Verdict::fail);

  const Report cycle =
      check_report(parse_text_trace("setting EXTRAPOLATED_TO_SIZE 0\n0-1: Recv from=next; Send to=next"), {});
  ASSERT_EQ(cycle.findings.size(), 1);
  EXPECT_EQ(cycle.findings.front().kind, Kind::deadlock);
  EXPECT_EQ(cycle.findings.front().evidence, Evidence::predicted);
}

TEST(Extrapolation, WithAGapProvesNoError) {
  const Report report = check_report(parse_text_trace("setting EXTRAPOLATED_TO_SIZE 0\ngap 2 \"no law\"\n"
                                                      "0: Send to=1 bytes=16\n1: Recv from=0 bytes=8\n2: stopped"),
                                     {});
  EXPECT_EQ(report.findings.at(0).evidence, Evidence::possible);
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
}

TEST(Extrapolation, RefusesRecordingsThatCannotServe) {
  const auto refusal = [](const std::vector<std::string>& texts, Scale target) -> std::string {
    std::vector<RecordingAtSize> recordings;
    recordings.reserve(texts.size());
    for (const std::string& text : texts) recordings.push_back({"run", parse_text_trace(text)});
    try {
      const Extrapolation laws(std::move(recordings), target);
    } catch (const InputError& error) {
      return error.what();
    }
    return "";
  };
  const std::string two = "0-1: Barrier @a.c:1";
  const std::string three = "0-2: Barrier @a.c:1";
  EXPECT_EQ(refusal({two, three, "0-3: Barrier @a.c:1"}, {9}), "");
  EXPECT_THAT(refusal({two, three}, {9}), HasSubstr("at least 3 recordings"));
  EXPECT_THAT(refusal({two, three, three}, {9}), HasSubstr("another recording has 3 ranks too"));
  EXPECT_THAT(refusal({two, three, "0-3: Barrier @b.c:1"}, {9}), HasSubstr("another program"));
  EXPECT_THAT(refusal({two, three, "0-3: Barrier @a.c:1 -> unfinished"}, {9}), HasSubstr("rank 0 did not"));
  EXPECT_THAT(refusal({two, three, "gap \"lost\"\n0-3: Barrier @a.c:1"}, {9}), HasSubstr("has a gap: lost"));
  EXPECT_THAT(refusal({two, three, "0-3: Barrier @a.c:1\n0.1: Barrier self"}, {9}), HasSubstr("several threads"));
  EXPECT_THAT(refusal({two, three, "0-3: Barrier @a.c:1"}, {1}), HasSubstr("below the smallest"));
  EXPECT_THROW(laws_of(ring, {{3, 30}, {4, 40}, {6, 60}}, {8, 100}), InputError);
}

}  // namespace
}  // namespace mpirewind::extrapolation_tests
