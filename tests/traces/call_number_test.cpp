#include "traces/call_number.hpp"

#include <gmock/gmock.h>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

// Two ranks and a spawned one, which has a second thread. Each thread has three calls.
Trace two_jobs() {
  Trace trace;
  trace.add_job(2);
  trace.add_job(1, true);
  trace.add_thread(ProcessId{2});
  for (std::uint32_t call = 0; call < 12; ++call) trace.append(as<ThreadId>(call % 4), {{Function::Barrier}});
  return trace;
}

TEST(CallNumber, NamesProcessThreadAndCallBothWays) {
  const Trace trace = two_jobs();
  for (const auto& [text, event] : {std::pair("0:1", EventRef{ThreadId{0}, 0}),
                                    {"1:3", {ThreadId{1}, 2}},
                                    {"1:0:2", {ThreadId{2}, 1}},
                                    {"1:0.1:3", {ThreadId{3}, 2}}}) {
    EXPECT_EQ(parse_call_number(trace, text), event) << text;
    EXPECT_EQ(format_call_number(trace, event), text);
  }
}

TEST(CallNumber, SaysWhatIsWrong) {
  const Trace trace = two_jobs();
  for (const auto& [text, cause] : {std::pair("", "PROCESS:N"),
                                    {"3", "PROCESS:N"},
                                    {":3", "PROCESS:N"},
                                    {"0:", "PROCESS:N"},
                                    {"0:-1", "PROCESS:N"},
                                    {"0:a.c", "PROCESS:N"},
                                    {"0:0", "3 calls, numbered from 1"},
                                    {"0:4", "3 calls"},
                                    {"2:1", "no rank 2"},
                                    {"2:0:1", "no job 2"},
                                    {"0-1:1", "just one process"},
                                    {"0.1:1", "1 thread"}}) {
    const std::string_view typed = text;
    EXPECT_THAT([&] { parse_call_number(trace, typed); }, testing::ThrowsMessage<InputError>(testing::HasSubstr(cause)))
        << text;
  }
}

}  // namespace
}  // namespace mpirewind
