#include <gmock/gmock.h>

#include <memory>
#include <string>

#include "sim/program/program.hpp"
#include "sim/program/selects/choice_sites.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class SelectsOfAProgram : public testing::Test {
 protected:
  void read(const std::string& text) { program = Program(std::make_shared<const Trace>(parse_text_trace(text))); }

  // The first call of rank 0 from this line that is no failed poll.
  EventRef at_line(std::uint32_t line) const {
    EventRef event{ThreadId{0}, 0};
    for (;; ++event.position) {
      const Call call = program.trace()[event].call;
      const Stack& stack = program.trace().sites[call.site];
      if (!stack.empty() && stack.front().line == line && call.outcome != Outcome::empty) return event;
    }
  }

  Program program;
};

TEST_F(SelectsOfAProgram, AReplyToEachSenderIsBoundToTheStatus) {
  read("0: repeat 2 as w { Recv from=any @a.c:1 -> from=w+1; Send to=w+1 @a.c:2 }\n1-2: Send to=0; Recv from=0");
  const std::vector<Binding> bindings = program.bindings(at_line(2));
  ASSERT_EQ(bindings.size(), 1);
  EXPECT_EQ(bindings[0].argument, Binding::Argument::send_peer);
  EXPECT_EQ(bindings[0].select, at_line(1).position);
  const Handler handler = program.select(at_line(1)).handler.value();
  EXPECT_TRUE(handler.chooses_peers);
  EXPECT_FALSE(handler.assigns_work);
  EXPECT_EQ(program.handler_fit(at_line(1), {Rank{2}, handler.taken.tag}), HandlerFit::known);
}

TEST_F(SelectsOfAProgram, OneSenderProvesNoBinding) {
  read("0: Recv from=any @a.c:1 -> from=1; Send to=1 @a.c:2\n1: Send to=0; Recv from=0");
  EXPECT_THAT(program.bindings(at_line(2)), IsEmpty());
}

TEST_F(SelectsOfAProgram, AHandlerIsKnownOnlyForTheTagsThatItFollowed) {
  read(R"(0: Recv from=1 tag=any @a.c:1 -> tag=1; Send to=1 @a.c:2; Recv from=1 tag=any @a.c:1 -> tag=2; Barrier @a.c:3
          1: Send to=0 tag=1; Recv from=0; Send to=0 tag=2; Barrier)");
  EXPECT_EQ(program.handler_fit(at_line(1), {Rank{1}, Tag{1}}), HandlerFit::known);
  EXPECT_EQ(program.handler_fit(at_line(1), {Rank{1}, Tag{2}}), HandlerFit::other);
}

TEST_F(SelectsOfAProgram, APollThatIsRetriedIsAWait) {
  read("0: Irecv from=1 -> r; Test r @a.c:1 -> empty repeats=9; Test r @a.c:1\n1: Send to=0");
  EXPECT_EQ(program.select(at_line(1)).first_poll, at_line(1).position - 1);
  EXPECT_THAT(find_choice_sites(program).unfailed_polls, IsEmpty());
}

TEST_F(SelectsOfAProgram, ATestBeforeAWaitCouldHaveFailed) {
  read("0: Irecv from=1 -> r; Test r @a.c:1; Wait r @a.c:2\n1: Send to=0");
  EXPECT_EQ(program.select(at_line(1)).later_wait, at_line(2).position);
  EXPECT_EQ(program.presumed_first_poll(at_line(1)), std::nullopt);
  EXPECT_THAT(find_choice_sites(program).unfailed_polls, ElementsAre(at_line(1)));
}

TEST_F(SelectsOfAProgram, WaitanysInARowAreAWaitallUnlessSomethingComesBetween) {
  const std::string posts = "1: repeat 2 { Send to=0 }\n0: Irecv from=1 -> a; Irecv from=1 -> b; ";
  read(posts + "Waitany a,b @a.c:1 -> index=1; Waitany a,b @a.c:1 -> index=0");
  EXPECT_TRUE(program.select(at_line(1)).completes_all);
  read(posts + "Waitany a,b @a.c:1 -> index=1; Barrier self; Waitany a,b @a.c:1 -> index=0");
  EXPECT_FALSE(program.select(at_line(1)).completes_all);
}

TEST_F(SelectsOfAProgram, ACancelSucceedsUnlessTheCompletionSaysNothingOfIt) {
  read("0: Irecv from=1 @a.c:1 -> r; Cancel r @a.c:2; Request_free r\n1: Barrier self");
  EXPECT_TRUE(program.outcome(at_line(1), 0).unsure);
  EXPECT_EQ(program.outcome(at_line(1), 0).cancel, at_line(2));
  read("0: Irecv from=1 @a.c:1 -> r; Cancel r; Wait r\n1: Send to=0");
  EXPECT_FALSE(program.outcome(at_line(1), 0).cancelled);
}

}  // namespace
}  // namespace mpirewind
