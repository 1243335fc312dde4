#include "tools/report/perfetto.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "traces/formats/text.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using TraceEvents = std::vector<nlohmann::json>;

TraceEvents recorded_perfetto_of(std::string_view text) {
  const std::filesystem::path file = testing::TempDir() + std::to_string(getpid()) + "-perfetto.json";
  write_recorded_perfetto(file, parse_text_trace(text, "test"));
  const nlohmann::json written = nlohmann::json::parse(read_text_file(file));
  std::filesystem::remove(file);
  return written.at("traceEvents");
}

nlohmann::json first_with(const TraceEvents& events, const char* key, const char* value) {
  return events.at(std::ranges::find_if(events, [&](const auto& event) { return event.at(key) == value; }) -
                   events.begin());
}

TEST(Perfetto, AFlowRunsFromTheSendToTheCallThatCompletesTheReceive) {
  const TraceEvents events = recorded_perfetto_of(R"(
    0: Send to=1 at=10us took=2us @a.c:3
    1: Irecv from=0 at=1us took=1us; Wait at=5us took=9us)");
  const nlohmann::json send = first_with(events, "name", "MPI_Send");
  EXPECT_EQ(send["ts"], 10);
  EXPECT_EQ(send["dur"], 2);
  EXPECT_EQ(send["args"]["at"], "a.c:3");
  EXPECT_EQ(first_with(events, "ph", "s")["ts"], 10);
  EXPECT_EQ(first_with(events, "ph", "f")["ts"], 13.999);
  EXPECT_EQ(first_with(events, "ph", "f")["tid"], first_with(events, "name", "MPI_Wait")["tid"]);
}

TEST(Perfetto, ACallThatHangsReachesToTheEndOfTheRun) {
  const TraceEvents events = recorded_perfetto_of("0: Recv from=0 at=1s -> unfinished; stopped quiet=5s");
  EXPECT_EQ(first_with(events, "name", "MPI_Recv")["dur"], 5e6);
}

}  // namespace
}  // namespace mpirewind
