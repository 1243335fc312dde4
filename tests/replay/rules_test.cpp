// Each rule of docs/rules.md, broken and kept. `$a` and `$b` are ranks 0 and 1, in either order.
#include <fmt/format.h>

#include <regex>

#include "tests/support/checking.hpp"
#include "tests/support/reports.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/suppressions.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct RuleCase {
  std::string name;
  std::string broken;
  std::string finding;  // as outline() gives it, without the evidence
  std::string says;
  std::string kept;
};

void PrintTo(const RuleCase& rule, std::ostream* out) { *out << rule.name; }  // NOLINT(*-naming): GoogleTest's name

std::string with_ranks(const std::string& text, int first) {
  const std::string half = std::regex_replace(text, std::regex(R"(\$a)"), std::to_string(first));
  return std::regex_replace(half, std::regex(R"(\$b)"), std::to_string(1 - first));
}

std::string on_window(const std::string& calls) { return "0-1: Win_create\n" + calls + "\n0-1: Win_free"; }
std::string on_file(const std::string& calls) { return "0-1: File_open\n" + calls + "\n0-1: File_close"; }
std::string at_level(const std::string& level, const std::string& calls) {
  return "0-1: Init_thread level=" + level + "\n" + calls;
}
// Ranks 0 and 1 face ranks 2 and 3.
std::string on_intercomm(const std::string& calls) {
  return "0-1: Comm_split members=0,1 -> half; Intercomm_create half to=2 -> both\n"
         "2-3: Comm_split members=2,3 -> half; Intercomm_create half to=0 -> both\n" +
         calls + "\n0-3: Comm_free both; Comm_free half";
}

std::vector<RuleCase> epoch_cases() {
  const std::string exposes = "\n$b: Win_post group=$a; Win_wait";
  return {
      {"LockAtFree", on_window("$a: Win_lock to=$b; Get to=$b"), "epoch-error $a",
       "calls MPI_Win_free while the epoch of MPI_Win_lock is still open",
       on_window("$a: Win_lock to=$b; Get to=$b; Win_unlock to=$b")},
      {"PostAtFree", on_window("$a: Win_start group=$b; Win_complete\n$b: Win_post group=$a"), "epoch-error $b",
       "MPI_Win_post is still open",
       on_window("$a: Win_start group=$b; Win_complete\n$b: Win_post group=$a; Win_test -> empty; Win_test")},
      {"AccessAfterLastFence", on_window("0-1: Win_fence; Put to=next"), "epoch-error 0,1", "no fence completes it",
       on_window("0-1: Win_fence; Put to=next; Win_fence; Put to=null")},
      {"LockAfterUnfencedAccess", on_window("0-1: Win_fence\n$a: Put to=$b; Win_lock_all; Win_unlock_all"),
       "epoch-error $a", "before MPI_Win_lock_all",
       on_window("0-1: Win_fence\n$a: Win_lock_all; Put to=$b; Win_unlock_all")},
      {"LockedTwice", on_window("$a: Win_lock to=$b; Win_lock to=$b; Win_unlock to=$b; Win_unlock to=$b"),
       "epoch-error $a", "calls MPI_Win_lock while",
       on_window("$a: Win_lock to=$b; Win_lock to=$a; Win_unlock to=$b; Win_unlock to=$a")},
      {"FenceUnderLock", on_window("0-1: Win_lock_all; Win_fence; Win_unlock_all"), "epoch-error 0,1",
       "MPI_Win_fence while", on_window("0-1: Win_fence; Win_lock_all; Win_unlock_all; Win_fence")},
      {"NeverLocked", on_window("$a: Win_unlock to=$b"), "epoch-error $a", "no such epoch open",
       on_window("$a: Win_lock to=null; Win_flush_all; Win_unlock to=null")},
      {"NoEpoch", on_window("$a: Put to=$b; Get to=$b\n0-1: Win_fence"), "epoch-error $a", "MPI_Put outside any epoch",
       at_level("multiple", on_window("$a: Win_lock_all\n$a.1: Put to=$b\n$a: Win_unlock_all"))},
      {"OtherTargetThanLocked", on_window("$a: Win_lock to=$a; Put to=$b; Win_unlock to=$a"), "epoch-error $a",
       "does not cover", on_window("$a: Win_lock_all; Put to=$b; Win_flush to=$b; Win_unlock_all")},
      {"TargetOutsideGroup", on_window("$a: Win_start group=$b; Put to=$a; Win_complete" + exposes), "epoch-error $a",
       "does not cover", on_window("$a: Win_start group=$b; Put to=$b; Win_complete" + exposes)},
      {"FlushWithoutLock", on_window("$a: Win_flush to=$b"), "epoch-error $a", "without holding a lock",
       on_window("$a: Win_sync; Win_lock to=$b; Win_flush; Win_unlock to=$b")},
      {"RequestBetweenFences", on_window("0-1: Win_fence; Rput to=next; Wait; Win_fence"), "epoch-error 0,1",
       "MPI_Rput without", on_window("0-1: Win_lock_all; Rput to=next; Wait; Win_unlock_all")},
  };
}

std::vector<RuleCase> assertion_cases() {
  const auto fenced = [](const std::string& first, const std::string& access, const std::string& second) {
    return on_window(fmt::format("0-1: Win_fence assert={}\n$a: {}\n0-1: Win_fence assert={}", first, access, second));
  };
  const auto grouped = [](const std::string& post, const std::string& start, const std::string& access) {
    return on_window(
        fmt::format("repeat 2 {{\n$b: Win_post group=$a {}\n0-1: Barrier\n"
                    "$a: Win_start group=$b {}; {} to=$b; Win_complete\n$b: Win_wait\n}}",
                    post, start, access));
  };
  return {
      {"NoprecedeUntrue", fenced("none", "Put to=$b", "noprecede"), "epoch-error $a", "has to complete MPI_Put",
       fenced("noprecede", "Put to=$b", "nosucceed")},
      {"NosucceedUntrue", fenced("nosucceed", "Get to=$b", "none"), "epoch-error $a", "after asserting",
       fenced("nosucceed", "Barrier self", "noprecede")},
      {"NoputAtFence", fenced("noput", "Accumulate to=$b op=sum", "none"), "epoch-error $b",
       "MPI_Accumulate of rank $a updates", fenced("noput", "Get to=$b; Fetch_and_op to=$b op=no_op", "noput")},
      {"NoputAtPost", grouped("assert=noput", "", "Put"), "epoch-error $b", "MPI_MODE_NOPUT in MPI_Win_post",
       grouped("assert=noput", "", "Get")},
      {"NocheckAtStartAlone", grouped("", "nocheck", "Put"), "epoch-error $a", "but not rank $b",
       grouped("nocheck", "nocheck", "Put")},
      {"NocheckAtPostAlone", grouped("assert=nocheck", "assert=none", "Put"), "epoch-error $b", "but not rank $a",
       grouped("assert=nocheck", "assert=nocheck", "Put")},
      {"NocheckBeforeThePost",
       on_window("$a: Win_start group=$b nocheck; Ssend to=$b; Win_complete\n"
                 "$b: Recv from=$a; Win_post group=$a nocheck; Win_wait"),
       "epoch-error $a", "of rank $b comes later",
       on_window("$a: Recv from=$b; Win_start group=$b nocheck; Win_complete\n"
                 "$b: Win_post group=$a nocheck; Send to=$a; Win_wait")},
      {"LockedAndExposed",
       on_window("$a: Win_post group=$b; Win_lock to=$a; Win_unlock to=$a; Win_wait\n"
                 "$b: Win_start group=$a; Win_complete"),
       "epoch-error $a", "MPI_Win_lock while the epoch of MPI_Win_post",
       on_window("$a: Win_post group=$b; Win_lock to=$b; Win_unlock to=$b; Win_wait\n"
                 "$b: Win_start group=$a; Win_complete")},
  };
}

std::vector<RuleCase> request_cases() {
  const std::string receives_twice = "\n$b: Recv from=$a; Recv from=$a";
  return {
      {"CollectiveNeverCompleted", "0-1: Ibarrier\n$a: Wait", "call-order $b", "never completes MPI_Ibarrier",
       "0-1: Ibarrier -> r; Ibcast -> s; Waitany r,s -> s; Test r"},
      {"CollectiveFreed", "0-1: Iallreduce; Request_free", "call-order 0,1", "active request of MPI_Iallreduce",
       "0-1: Ibarrier; Wait\n$a: Isend to=$b; Request_free\n$b: Recv from=$a"},
      {"CollectiveCancelled", "0-1: Ibcast\n$a: Cancel\n0-1: Wait", "call-order $a", "MPI_Cancel on the request",
       "0-1: Ibcast; Irecv from=next -> r; Cancel r; Wait r -> cancelled; Wait"},
      {"AccessFreed", on_window("$a: Win_lock_all; Rget to=$b; Request_free; Win_unlock_all"), "call-order $a",
       "MPI_Rget", on_window("$a: Win_lock_all; Rget to=$b; Win_unlock_all; Wait")},
      {"StartedTwice", "$a: Send_init to=$b -> r; Start r; Start r; Wait r; Request_free r" + receives_twice,
       "call-order $a", "still active",
       "$a: Send_init to=$b -> r; repeat 2 { Start r; Wait r }; Request_free r" + receives_twice},
      {"NotPersistent", "$a: Isend to=$b -> r; Start r; Wait r\n$b: Recv from=$a", "call-order $a",
       "MPI_Start on the request of MPI_Isend", "$a: Send_init to=$b -> r; Request_free r\n$b: Barrier self"},
      {"CommunicatorNotReady", "0-1: Comm_idup -> c r; Barrier c; Wait r; Comm_free c", "call-order 0,1",
       "MPI_Comm_idup is not complete", "0-1: Comm_idup -> c r; Barrier; Wait r; Barrier c; Comm_free c"},
      {"MessageNotReceived", "$a: Ssend to=$b -> unfinished\n$b: Mprobe from=$a", "unreceived-message $b",
       "MPI_Mprobe matched", "$a: Ssend to=$b\n$b: Mprobe from=$a; Mrecv"},
      {"FileClosedEarly", "0-1: File_open -> f; File_iwrite f; File_close f; Wait", "call-order 0,1",
       "MPI_File_close before completing",
       "0-1: File_open -> f; Ibarrier -> r; File_iwrite f -> w; Wait w; File_close f; Wait r"},
      {"SplitNotEnded", on_file("0-1: File_write_all_begin\n$a: File_write_all_end"), "call-order $b",
       "before ending MPI_File_write_all_begin",
       on_file("0-1: File_write_all_begin; File_set_info; File_write_all_end; File_sync")},
      {"SplitOfAnotherKind", on_file("0-1: File_write_all_begin; File_read_all_end"), "call-order 0,1",
       "no such split collective", on_file("0-1: repeat 2 { File_read_ordered_begin; File_read_ordered_end }")},
      {"InitializedTwice", "0-1: Init\n$a: Init", "call-order $a", "MPI_Init after MPI_Init", "0-1: Init; Finalize"},
      {"AfterFinalize", "0-1: Finalize\n$a: Barrier -> unfinished; exited 1", "call-order $a",
       "in MPI_Barrier after MPI_Finalize", "0-1: Barrier; Finalize"},
      {"FinalizedTwice", "0-1: Finalize; Finalize", "call-order 0,1", "MPI_Finalize a second time", "0-1: Finalize"},
  };
}

std::vector<RuleCase> thread_cases() {
  const std::string overlapping = "0-1: Allreduce {} at=1ms took=2ms\n0-1.1: Allreduce at=2ms took=2ms";
  return {
      {"NotTheMainThread", at_level("funneled", "$a.1: Send to=$b; Send to=$b @b.c:2\n$b: repeat 2 { Recv from=$a }"),
       "thread-conflict $a", "with MPI_THREAD_FUNNELED", at_level("serialized", "$a.1: Send to=$b\n$b: Recv from=$a")},
      {"NotSerialized",
       at_level("serialized", "$a: Recv from=$b at=1ms took=2ms\n$a.1: Send to=$b at=2ms\n$b: Sendrecv to=$a from=$a"),
       "thread-conflict $a", "threads 0 and 1 of rank $a",
       at_level("serialized", "$a: Recv from=$b at=1ms took=1ms\n$a.1: Send to=$b at=2ms\n$b: Sendrecv to=$a from=$a")},
      {"ConcurrentCollectives", fmt::format(fmt::runtime(overlapping), "world"), "thread-conflict 0,1",
       "threads 0 and 1 of rank 0 are in MPI_Allreduce and MPI_Allreduce on one communicator",
       "0-1: Comm_dup -> c\n" + fmt::format(fmt::runtime(overlapping), "c") + "\n0-1: Comm_free c"},
      {"ConcurrentCollectivesThatDiffer",
       "$a: Bcast at=1ms took=2ms\n$a.1: Barrier at=2ms took=2ms\n$b: Barrier; Bcast", "thread-conflict $a",
       "MPI_Bcast and MPI_Barrier", "0-1: Barrier self at=1ms took=2ms\n0-1.1: Barrier self at=2ms"},
      {"ConcurrentCompletions",
       "$a: Irecv from=$b -> r; Wait r -> unfinished\n$a.1: Wait r at=1ms -> unfinished\n$b: Send to=$a",
       "thread-conflict $a", "for one request", "$a: Irecv from=$b -> r\n$a.1: Wait r\n$b: Send to=$a"},
      {"TwoThreadsFinalize", "$a.1: Finalize at=1ms -> error=other\n0-1: Finalize at=2ms; exited 0", "call-order $a",
       "a second time", "$a.1: Barrier self\n0-1: Finalize"},
      {"ThreadOutlivesMpi", "$a.1: Recv from=$b -> unfinished\n0-1: Finalize at=1ms; exited 0", "call-order $a",
       "in MPI_Recv after",
       "$a: Init_thread\n$a.1: Recv from=$b at=1ms took=2ms\n$b: Send to=$a\n0-1: Finalize at=2ms took=2ms"},
  };
}

std::vector<RuleCase> collective_cases() {
  const std::string reduce = "Reduce both count=1 type=int root=";
  const auto roots = [&](const char* at_a, const char* at_b, const char* others) {
    return on_intercomm(fmt::format("$a: {0}{1}\n$b: {0}{2}\n2-3: {0}{3}", reduce, at_a, at_b, others));
  };
  const std::string freed = "\n0-1: Comm_free c";
  return {
      {"NoRoot", roots("null", "null", "$a"), "collective-mismatch $a", "no rank passes MPI_ROOT",
       roots("root", "null", "$a")},
      {"TwoRoots", roots("root", "root", "$a"), "collective-mismatch $b", "ranks 0 and 1 each pass MPI_ROOT",
       roots("null", "root", "$b")},
      {"AnotherRootNamed", roots("root", "null", "$b"), "collective-mismatch 0,1", "disagree about the root",
       on_intercomm("0-3: Barrier both")},
      {"InPlaceOnSome", "$a: Allreduce in-place\n$b,2: Allreduce", "collective-mismatch $a",
       "rank $a passes MPI_IN_PLACE",
       "0-1: Allgather in-place\n$a: Scan in-place; Reduce root=$a in-place\n$b: Scan; Reduce root=$a"},
      {"FenceAssertionOnSome", on_window("$a: Win_fence assert=noprecede\n$b: Win_fence assert=none"),
       "collective-mismatch 0,1", "rank $a passes MPI_MODE_NOPRECEDE",
       on_window(
           "$a: Win_fence assert=nostore,noput; Win_fence assert=nosucceed\n$b: Win_fence assert=none; Win_fence")},
      {"GroupsDiffer", "$a: Comm_create group=0,1 -> c\n$b: Comm_create group=$b -> c" + freed,
       "collective-mismatch 0,1", "its member rank $b passes the group {$b}",
       "0-1: Comm_create group=rank -> c; Comm_free c\n$a: Comm_create group=$b\n$b: Comm_create group=$b -> c; "
       "Comm_free c"},
      {"EdgeAtOneEnd",
       "$a: Dist_graph_create_adjacent destinations=$b -> c\n$b: Dist_graph_create_adjacent sources=none -> c" + freed,
       "collective-mismatch 0,1", "rank $b does not list rank $a as a source",
       "$a: Dist_graph_create_adjacent destinations=$b,$b -> c\n$b: Dist_graph_create_adjacent sources=$a,$a -> c" +
           freed},
      {"GridsDiffer", "0-1: Cart_create agreed=1,2,rank -> c" + freed, "collective-mismatch 0,1",
       "1, 2, 1 as ndims, dims and periods", "0-1: Cart_create agreed=1,2,1 -> c" + freed},
      {"HighDiffersInAGroup",
       on_intercomm("0-2: Intercomm_merge both agreed=0 -> c\n3: Intercomm_merge both agreed=1 -> c\n0-3: Comm_free c"),
       "collective-mismatch 2,3", "as high",
       on_intercomm(
           "0-1: Intercomm_merge both agreed=0 -> c\n2-3: Intercomm_merge both agreed=1 high -> c\n0-3: Comm_free c")},
      {"ModesDiffer", "$a: File_open agreed=2\n$b,2: File_open agreed=8\n0-2: File_close", "collective-mismatch $a",
       "2 as amode", "0-1: File_open agreed=2; File_close"},
      {"HintsOnOneRank", "$a: Comm_set_info\n0-2: Barrier", "collective-mismatch $a", "calls MPI_Comm_set_info",
       "0-1: Comm_set_info; Barrier"},
  };
}

class Rules : public testing::TestWithParam<RuleCase> {};

std::vector<std::string> kinds_and_culprits(const Report& report) {
  std::vector<std::string> lines = outline(report);
  for (std::string& line : lines) line = std::regex_replace(line, std::regex(" observed"), "");
  return lines;
}

TEST_P(Rules, BreakingItIsOneErrorOfTheApplication) {
  for (const int first : {0, 1}) {
    const Report report = check_text(with_ranks(GetParam().broken, first));
    ASSERT_THAT(kinds_and_culprits(report), ElementsAre(with_ranks(GetParam().finding, first)));
    EXPECT_THAT(report.findings[0].summary, HasSubstr(with_ranks(GetParam().says, first)));
    EXPECT_EQ(report.findings[0].severity, Severity::error);
    EXPECT_EQ(report.findings[0].blame, Blame::application);
  }
}

TEST_P(Rules, AReplayReportsItToo) {
  EXPECT_THAT(kinds_and_culprits(replay_report(parse_text_trace(with_ranks(GetParam().broken, 0)), {})),
              ElementsAre(with_ranks(GetParam().finding, 0)));
}

TEST_P(Rules, ATraceWithAHoleDoesNotShowIt) {
  const Report report = check_text(with_ranks(GetParam().broken, 0) + "\nhole \"lost\"");
  EXPECT_NE(verdict_of(report), Verdict::pass);
  EXPECT_THAT(report.findings, testing::Each(testing::Field(&Finding::kind, Kind::crash)));
}

TEST_P(Rules, KeepingItPasses) {
  for (const int first : {0, 1}) EXPECT_TRUE(passes(check_text(with_ranks(GetParam().kept, first))));
}

// Keeps this many calls of a process's only thread, as if the job had just been killed. The last may be under way.
void stop_after(Trace& trace, ProcessId process, Position calls, bool inside) {
  const ThreadId thread = trace[process].threads.front();
  Event last = trace[EventRef{thread, calls - 1}];
  trace.cut({thread, calls - 1});
  if (inside) {
    last.call.outcome = Outcome::unfinished;
    last.call.made = last.call.request = Handle::none;
    last.call.results = ListId::none;
  }
  trace.append(thread, last);
  trace[process].ending = {.fate = Fate::stopped};
}

TEST_P(Rules, NoPrefixOfARunThatKeepsItHasAnError) {
  const Trace whole = parse_text_trace(with_ranks(GetParam().kept, 0));
  const auto length = [&](int rank) {
    const std::vector<ThreadId>& threads = whole[as<ProcessId>(rank)].threads;
    return threads.size() == 1 ? whole[threads.front()].events.size() : 0;
  };
  for (Position zero = 1; zero <= length(0); ++zero) {
    for (Position one = 1; one <= length(1); ++one) {
      for (const bool inside : {false, true}) {
        Trace prefix = whole;
        stop_after(prefix, as<ProcessId>(0), zero, inside);
        stop_after(prefix, as<ProcessId>(1), one, inside);
        validate(prefix);
        const Report report = recorded_run_report(prefix);
        ASSERT_NE(verdict_of(report), Verdict::fail) << zero << " " << one << " " << report.findings[0].summary;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Epochs, Rules, testing::ValuesIn(epoch_cases()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Assertions, Rules, testing::ValuesIn(assertion_cases()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Requests, Rules, testing::ValuesIn(request_cases()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Threads, Rules, testing::ValuesIn(thread_cases()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Members, Rules, testing::ValuesIn(collective_cases()), testing::PrintToStringParamName());

TEST(BrokenRule, StandsInPlaceOfTheAbortThatItCauses) {
  const Report report =
      check_text("0-1: Win_create\n0: Put to=1 -> error=rma_sync; exited 1\n1: Win_free -> unfinished");
  ASSERT_THAT(outline(report), ElementsAre("epoch-error observed 0"));
  EXPECT_EQ(report.findings[0].severity, Severity::error);
  EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("the job ended")));
  EXPECT_TRUE(report.findings[0].sites.back().victim);
  EXPECT_THAT(outline_of("0: Win_create; Put to=0 -> error=rma_sync; Abort -> unfinished; exited 1"),
              ElementsAre("epoch-error observed 0"));
}

TEST(BrokenRule, StandsInPlaceOfTheHangThatItCauses) {
  EXPECT_THAT(outline_of("0-1: Win_create\n0: Win_start group=1; Win_free -> unfinished\n"
                         "1: Win_post group=0; Win_wait -> unfinished"),
              ElementsAre("epoch-error observed 0"));
  EXPECT_THAT(outline_of("0-1: Win_create\n0: Win_start group=1; Finalize -> unfinished\n"
                         "1: Win_post group=0; Win_wait -> unfinished"),
              Contains("epoch-error observed 0").Times(1));
  EXPECT_THAT(outline_of("0-1: Win_create\n0: Win_fence assert=noprecede\n1: Win_fence assert=none\n"
                         "0-1: Win_free -> unfinished"),
              ElementsAre("collective-mismatch observed 0,1"));
}

TEST(BrokenRule, HidesNothingThatItDidNotCause) {
  EXPECT_THAT(outline_of("0-1: Win_create\n0: Win_lock to=1\n1: Recv from=0 -> unfinished"),
              testing::IsSupersetOf({"epoch-error observed 0", "deadlock observed 0"}));
  EXPECT_THAT(outline_of("0: Win_create; Put to=0; signalled SIGSEGV"),
              ElementsAre("epoch-error observed 0", "crash observed 0"));
  EXPECT_THAT(outline_of("0: Allreduce in-place\n1: Allreduce\n0-1: Send to=next; Recv from=next"),
              ElementsAre("collective-mismatch observed 0,1", "deadlock predicted 0,1"));
}

TEST(BrokenRule, IsAWarningIfTheProgramDealsWithTheRefusal) {
  const Report report = check_text(on_window("0: Win_unlock to=1 -> error=rma_sync"));
  ASSERT_THAT(outline(report), ElementsAre("epoch-error observed 0"));
  EXPECT_EQ(verdict_of(report), Verdict::pass);
}

TEST(BrokenRule, IsAWarningWhereTheStandardSaysShould) {
  const Report report = check_text("0: Init_thread level=funneled\n0.1: Finalize");
  EXPECT_THAT(outline(report), ElementsAre("thread-conflict observed 0"));
  EXPECT_EQ(verdict_of(report), Verdict::pass);
}

TEST(BrokenRule, IsAWarningIfNoCallPutsThePostBeforeAnUncheckedStart) {
  const std::string exchange = "0-1: Win_post group=next nocheck; Win_start group=next nocheck; Win_complete; Win_wait";
  const Report report = check_text(on_window(exchange));
  EXPECT_THAT(outline(report), ElementsAre("epoch-error observed 0,1"));
  EXPECT_EQ(verdict_of(report), Verdict::pass);
  EXPECT_TRUE(passes(check_text("0-1: Win_allocate_shared\n" + exchange + "; Win_free")));
}

TEST(BrokenRule, GivesWayToAWrongArgument) {
  EXPECT_THAT(outline_of("0: Bcast root=0 count=-1 type=int\n1: Bcast root=0 count=1 type=int"),
              ElementsAre("invalid-argument observed 0"));
  EXPECT_THAT(outline_of("0: Win_create; Win_lock to=0; Put to=7 -> unfinished; signalled SIGSEGV"),
              ElementsAre("invalid-argument observed 0"));
}

TEST(BrokenRule, IsNotBrokenByWhatFollowsAnotherFailure) {
  EXPECT_THAT(check_text(on_window("0: Win_lock to=1 -> error=other")).findings, IsEmpty());
  EXPECT_THAT(check_text(on_window("0: Win_lock to=1 -> error=other; Put to=1; Win_unlock to=1")).findings, IsEmpty());
  EXPECT_THAT(check_text(on_window("0: Win_lock to=1; Win_unlock to=1 -> error=other")).findings, IsEmpty());
  EXPECT_THAT(check_text(on_file("0-1: File_read_all_begin -> error=file; File_read_all_end")).findings, IsEmpty());
  EXPECT_THAT(check_text("0-1: Ibcast; Wait -> error=other").findings, IsEmpty());
}

TEST(BrokenRule, NeedsTheFactsThatSomeTracesLack) {
  EXPECT_TRUE(passes(check_text("blind-spot \"another tool's\"\n0: Init @a.c:1\n0.1: Barrier")));
  EXPECT_THAT(check_text(on_window("0: Other name=MPIX_Win_ilock; Put to=1")).findings, IsEmpty());
  EXPECT_TRUE(passes(check_text("0-1: Comm_create members=rank -> c; Comm_free c")));
  // As in a recording that has dropped its early calls.
  EXPECT_THAT(check_text("0-1: Comm_create_group members=0,1 -> w\n0: Win_fence w assert=none\n"
                         "1: Win_fence w assert=noput\n0: Put w to=1")
                  .findings,
              testing::Each(testing::Field(&Finding::kind, Kind::leak)));
  EXPECT_TRUE(passes(check_text("0-1: Dist_graph_create_adjacent -> c; Comm_free c")));
}

TEST(BrokenRule, WhenSuppressedLeavesADoubtOnlyIfItEndedTheRun) {
  const auto verdict_without = [](const std::string& kind, const std::string& text) {
    Report report = report_from_json(to_json(check_text(text)), "report");
    EXPECT_EQ(verdict_of(report), Verdict::fail);
    suppress(report, parse_suppressions(kind + " call=*", "suppressions"));
    return verdict_of(report);
  };
  EXPECT_EQ(verdict_without("epoch-error", on_window("0: Put to=1")), Verdict::pass);
  EXPECT_EQ(verdict_without("call-order", "0: Finalize; Barrier -> unfinished; exited 1"), Verdict::inconclusive);
  EXPECT_EQ(verdict_without("collective-mismatch", "0: Allreduce in-place\n1-2: Allreduce"), Verdict::pass);
  EXPECT_EQ(verdict_without("collective-mismatch", "0: Bcast\n1: Barrier"), Verdict::inconclusive);
}

TEST(ThreadsThatTakeTurns, AtOneEpochAreAPossibleConflict) {
  const auto run = [](const std::string& calls) {
    return outline_of("ranks 3\nall: Init_thread level=multiple at=0s; Win_create at=1ms\n" + calls +
                      "\nall: Win_free at=1s; Finalize at=2s");
  };
  const auto locked = [](const std::string& thread, int target, int start) {
    return fmt::format(
        "{0}: Win_lock to={1} at={2}ms @a.c:1; Put to={1} at={2}.2ms @a.c:2\n"
        "Win_unlock to={1} at={2}.4ms @a.c:3\n",
        thread, target, start);
  };
  EXPECT_THAT(run(locked("0.1", 1, 10) + locked("0.2", 1, 20)), ElementsAre("thread-conflict possible 0"));
  EXPECT_THAT(run(locked("0", 1, 10) + locked("0.1", 1, 20)), ElementsAre("thread-conflict possible 0"));
  EXPECT_THAT(run(locked("0.1", 1, 10) + locked("0.2", 2, 20)), testing::IsEmpty());
  const std::string shared = "0: Win_lock_all at=5ms @a.c:4\n0.1: Put to=1 at=10ms @a.c:5\n";
  EXPECT_THAT(run(shared + "0: Win_unlock_all at=20ms @a.c:6"), testing::IsEmpty());
  EXPECT_THAT(run(shared + "0.1: Win_flush_all at=15ms @a.c:7\n0.2: Win_unlock_all at=20ms @a.c:6"),
              ElementsAre("thread-conflict possible 0"));
}

TEST(ThreadsThatTakeTurns, AreAPossibleConflictAndTheLikelyCauseOfAMismatch) {
  const Report ordered = check_text("0-1.1: Bcast\n0-1.2: Barrier");
  ASSERT_THAT(outline(ordered), testing::ElementsAre("thread-conflict possible 0"));
  EXPECT_THAT(ordered.findings[0].summary, HasSubstr("threads 1 and 2 of rank 0 take turns"));
  const Report crossed = check_text("0.1: Bcast\n0.2: Barrier\n1.1: Barrier\n1.2: Bcast");
  ASSERT_THAT(outline(crossed), ElementsAre("collective-mismatch observed 0,1"));
  EXPECT_THAT(crossed.findings[0].notes, Contains(HasSubstr("threads 1 and 2")));
  EXPECT_THAT(check_text("0.1: Bcast\n1.1: Barrier").findings.at(0).advice, Contains(HasSubstr("several threads")));
  EXPECT_THAT(check_text("0: Bcast\n1: Barrier").findings.at(0).advice, testing::Not(Contains(HasSubstr("thread"))));
}

}  // namespace
}  // namespace mpirewind
