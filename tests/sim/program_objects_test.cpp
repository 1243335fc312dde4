#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "sim/program/final_objects.hpp"
#include "sim/program/objects.hpp"
#include "traces/formats/text.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;

// Of rank 0, as "what, at which call, to the object of which call", with calls known by their lines.
std::vector<std::string> changes_in(const std::string& text) {
  const Trace trace = parse_text_trace(text);
  const auto line_of = [&](EventRef event) { return trace.sites[trace[event].call.site].front().line; };
  constexpr std::array names{"made", "started", "completed", "released"};
  std::vector<std::string> changes;
  LiveObjects<> objects;
  for_each_call_of(trace, ProcessId{0}, [&](EventRef event, const Call& call) {
    objects.follow(trace, event, call, [&](ObjectChange change, const LiveObject& object) {
      changes.push_back(fmt::format("{}: {} {}", line_of(event), names.at(index(change)), line_of(object.made)));
    });
  });
  return changes;
}

TEST(Objects, ANumberThatIsUsedAgainNamesAnotherObject) {
  EXPECT_THAT(changes_in("0: Comm_dup @a.c:1 -> c; Comm_free c @a.c:2; Comm_dup @a.c:3 -> c; Comm_free c @a.c:4"),
              ElementsAre("1: made 1", "2: released 1", "3: made 3", "4: released 3"));
}

TEST(Objects, AWaitanyEndsOnlyTheRequestThatItReturns) {
  EXPECT_THAT(changes_in("0: Isend to=null @a.c:1 -> a; Isend to=null @a.c:2 -> b; Waitany a,b @a.c:3 -> index=1"),
              ElementsAre("1: made 1", "1: started 1", "2: made 2", "2: started 2", "3: completed 2", "3: released 2"));
}

TEST(Objects, APersistentRequestOutlivesItsOperations) {
  EXPECT_THAT(changes_in("0: Send_init to=null @a.c:1 -> r; Start r @a.c:2; Test r @a.c:3 -> empty; Wait r @a.c:4\n"
                         "   Wait r @a.c:5; Request_free r @a.c:6"),
              ElementsAre("1: made 1", "2: started 1", "4: completed 1", "6: released 1"));
}

TEST(Objects, ARequestThatIsOnlyInspectedStays) {
  EXPECT_THAT(changes_in("0: Isend to=null @a.c:1 -> r; Request_get_status r @a.c:2; Wait r @a.c:3"),
              ElementsAre("1: made 1", "1: started 1", "2: completed 1", "3: released 1"));
}

TEST(Objects, WhatIsDerivedFromAConnectionStemsFromIt) {
  const Trace trace = parse_text_trace(
      "0: Comm_spawn self -> c; Intercomm_merge c -> m; Comm_free c; Comm_dup self\n"
      "1:0: Comm_get_parent -> p; Intercomm_merge p");
  LiveObjects<> objects;
  for_each_call_of(trace, ProcessId{0}, [&](EventRef event, const Call& call) { objects.follow(trace, event, call); });
  std::vector<Function> connected;
  objects.for_each([&](const LiveObject& object) {
    if (object.connection.thread == ThreadId::none) return;
    EXPECT_EQ(trace[object.connection].call.function, Function::Comm_spawn);
    connected.push_back(object.maker);
  });
  EXPECT_THAT(connected, ElementsAre(Function::Intercomm_merge));
}

TEST(Objects, WhatIsLeftShowsWithoutReadingEveryCall) {
  const Trace trace = parse_text_trace(R"(
    0: Irecv from=null -> early; Isend to=null -> lost; Send_init to=null -> kept; Comm_dup self
       repeat 1000 { Isend to=null -> r; Start kept; Waitall r,kept }
       Wait early; Comm_group -> g; Isend to=null -> lost_too
       repeat 1000 { Isend to=null -> r; Wait r }
       Group_free g)");
  LiveObjects<> objects;
  std::size_t read = 0;
  for_each_lasting_call(trace, ProcessId{0}, [&](EventRef event, const Call& call) {
    objects.follow(trace, event, call);
    ++read;
  });
  std::vector<Function> left;
  objects.for_each([&](const LiveObject& object) { left.push_back(object.maker); });
  EXPECT_THAT(left,
              testing::UnorderedElementsAre(Function::Isend, Function::Send_init, Function::Comm_dup, Function::Isend));
  EXPECT_LT(read, trace.census.calls / 4);
}

}  // namespace
}  // namespace mpirewind
