#include <vector>

#include "replay/diagnosis/resolve.hpp"
#include "sim/run/child_result.hpp"
#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;

class Resolve : public testing::Test {
 protected:
  Diagnosis at(std::initializer_list<EventRef> events, Kind kind, Cause cause) const {
    Diagnosis diagnosis{.program = program, .kind = kind, .cause = std::move(cause)};
    for (const EventRef event : events) diagnosis.add_culprit(event);
    return diagnosis;
  }

  std::vector<Diagnosis> resolved(std::vector<Diagnosis> diagnoses) const {
    Assessment assessment{program, std::move(diagnoses)};
    resolve(assessment);
    return assessment.diagnoses;
  }

  const Trace trace =
      parse_text_trace("0: Send to=1 @a.c:1 -> unfinished; signalled SIGSEGV\n1: Recv from=0 @a.c:2 -> unfinished");
  const Program program{trace};
  const EventRef send{ThreadId{0}, 1};
  const EventRef receive{ThreadId{1}, 1};
};

TEST_F(Resolve, OfTwoAtTheSameLinesTheStrongerStandsInEitherOrder) {
  const Diagnosis observed = at({send, receive}, Kind::deadlock, Deadlock{});
  Diagnosis possible = at({send}, Kind::deadlock, Deadlock{});
  possible.make_possible(Grounds::same_calls);
  const auto is_observed = testing::Field(&Diagnosis::evidence, Evidence::observed);
  EXPECT_THAT(resolved({observed, possible}), ElementsAre(is_observed));
  EXPECT_THAT(resolved({possible, observed}), ElementsAre(is_observed));
  EXPECT_TRUE(is_explained(possible, {observed}));
  EXPECT_FALSE(is_explained(observed, {possible}));
}

TEST_F(Resolve, ABadArgumentTakesThePlaceOfItsCrashAndKeepsThoseWhoWait) {
  Diagnosis crash = at({send}, Kind::crash, Crash{});
  crash.add_call(receive, true);
  const std::vector<Diagnosis> left = resolved({crash, at({send}, Kind::invalid_argument, InvalidArgument{})});
  ASSERT_THAT(left, ElementsAre(testing::Field(&Diagnosis::kind, Kind::invalid_argument)));
  ASSERT_EQ(left[0].calls.size(), 2U);
  EXPECT_EQ(left[0].calls[1].event, receive);
  EXPECT_TRUE(left[0].calls[1].victim);
}

TEST_F(Resolve, OneAtAnotherCallExplainsNoCrash) {
  EXPECT_EQ(
      resolved({at({send}, Kind::crash, Crash{}), at({receive}, Kind::invalid_argument, InvalidArgument{})}).size(),
      2U);
}

TEST_F(Resolve, ADiagnosisComesWholeFromAChildProcess) {
  Diagnosis sent = at({send, receive}, Kind::truncation, Truncation{{64}, {8}});
  sent.remarks.emplace_back(MatchingFault{"pause:rank=0"});
  sent.witness = Witness{{.host_file = "hosts"}, {{Freedom::buffer, send}}};
  auto received = unpack<Diagnosis>(pack(sent));
  received.program = program;
  EXPECT_EQ(word(received).summary, "rank 0 sends 64 B to a receive of rank 1 that has room for 8 B");
  EXPECT_EQ(word(received).notes, word(sent).notes);
  EXPECT_EQ(word(received).witness_text, word(sent).witness_text);
}

}  // namespace

}  // namespace mpirewind
