#include "replay/witnesses/witness.hpp"

#include <fstream>

#include "tests/replay/brute_force.hpp"
#include "tests/support/checking.hpp"
#include "tests/support/reports.hpp"
#include "tests/traces/scratch_folder.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const char* const raced = "0: Recv from=any ignore-status -> from=1; Recv from=2\n1,2: Send to=0";

TEST(Witness, EveryFindingOfRandomProgramsComesAgainInsideSmpi) {
  const ScratchFolder folder;
  int repeated = 0;
  for (std::uint64_t seed = 0; repeated < 40; ++seed) {
    const brute_force::Script script = brute_force::random_script(seed, as<brute_force::Feature>(seed % 5));
    const auto run = brute_force::random_run(script, seed);
    if (!run) continue;
    const std::string text = brute_force::text_of(script, *run);
    const Trace trace = parse_text_trace(text);
    for (const Finding& finding : check_text(text).findings) {
      if (finding.witness_text.empty()) continue;
      const std::vector<Finding> again =
          replay_report(trace, {.witness = folder.write("w", finding.witness_text)}).findings;
      const auto is_same = [&](const Finding& one) {
        const auto ours = places_at_fault(one);
        const auto theirs = places_at_fault(finding);
        return one.kind == finding.kind && (std::ranges::includes(ours, theirs) || std::ranges::includes(theirs, ours));
      };
      EXPECT_TRUE(std::ranges::any_of(again, is_same)) << text << finding.witness_text;
      ++repeated;
    }
  }
}

TEST(Witness, OfAnotherTraceOrVersionOrCutShortIsRefused) {
  std::string text = check_text(raced).findings.at(0).witness_text;
  const Trace trace = parse_text_trace(raced);
  EXPECT_EQ(parse_witness(trace, text, "w").choices.size(), 1U);
  EXPECT_THAT([&] { parse_witness(parse_text_trace("0-1: Barrier"), text, "w"); },
              ThrowsMessage<InputError>(HasSubstr("3 processes")));
  EXPECT_THAT([&] { parse_witness(trace, text.substr(0, text.size() / 2), "w"); },
              ThrowsMessage<InputError>(HasSubstr("not a whole witness")));
  text.replace(text.find(": 2"), 3, ": 3");
  EXPECT_THAT([&] { parse_witness(trace, text, "w"); }, ThrowsMessage<InputError>(HasSubstr("version 3")));
}

}  // namespace
}  // namespace mpirewind
