#include "tests/recording/recorded.hpp"
#include "traces/frames.hpp"
#include "traces/load.hpp"

namespace mpirewind {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum Function;

using Sites = OnBothMpis;
MPIREWIND_ON_BOTH_MPIS(Sites);

TEST_P(Sites, EachFortranBindingShowsTheProgramsOwnLines) {
  for (const char* binding : {"mpif_h", "use_mpi", "use_mpi_f08"}) {
    SCOPED_TRACE(binding);
    const Recorded run(job_of(GetParam(), 2, {binding}));
    EXPECT_THAT(run.functions(1), ElementsAre(Init, Comm_get_attr, Comm_dup, Irecv, Send, Waitall, Allreduce, Barrier,
                                              Barrier, Sendrecv_replace, Comm_free, Finalize));
    for (const Event& event : run.events(1)) {
      EXPECT_THAT(source_line_of(run.trace.sites[event.call.site].at(0)),
                  HasSubstr(std::string(name_of(event.call.function)) + "("));
    }
    EXPECT_THAT(run.trace.completions(run.call(1, Waitall)), ElementsAre(Completion{0, {Rank{0}, Tag{4}, {8}}}));
    EXPECT_EQ(run.call(1, Comm_get_attr).value, raw(run.call(1, Sendrecv_replace).send.tag));
    EXPECT_TRUE(run.call(1, Allreduce).in_place);
    EXPECT_EQ(run.trace.sites[run.call(1, Barrier, 0).site][0].line + 1,
              run.trace.sites[run.call(1, Barrier, 1).site][0].line);
    EXPECT_EQ(run.trace.types[run.call(1, Send).send.type].signature.at(0).element, "MPI_INTEGER");
    EXPECT_EQ(complaints_of(run.report()), "");
  }
}

TEST_P(Sites, OptimisedHelpersAndCallbacksAreSeenThrough) {
  const Recorded run(job_of(GetParam(), 1, {"sites"}));
  std::set<SiteId> stacks;
  for (const Event& event : run.events(0)) {
    if (event.call.function != Send) continue;
    const Stack& stack = run.trace.sites[event.call.site];
    EXPECT_EQ(stack.at(0).function, "halo::send");
    EXPECT_EQ(stack.at(1).line, raw(event.call.send.tag));
    EXPECT_EQ(stack.back().function, "main");
    stacks.insert(event.call.site);
  }
  EXPECT_EQ(stacks.size(), 6);
  EXPECT_EQ(run.call(0, Comm_free, 0).comm, run.call(0, Comm_dup, 1).made);
  EXPECT_EQ(run.call(0, Comm_free, 1).comm, run.call(0, Comm_dup, 0).made);
}

TEST(PythonSites, AreLinesOfTheScript) {
  const Recorded run(job_of("openmpi", 2, {"/usr/bin/python3", TESTS "/recording/programs/objects.py"}));
  const Stack& stack = run.trace.sites[run.call(0, Isend).site];
  EXPECT_EQ(stack.at(0).function, "exchange");
  EXPECT_THAT(source_line_of(stack.at(0)), HasSubstr("comm.sendrecv("));
  EXPECT_THAT(source_line_of(stack.at(1)), HasSubstr("exchange(copy)"));
  EXPECT_EQ(std::ranges::count(run.functions(0), Comm_free), std::ranges::count(run.functions(0), Comm_dup));
  EXPECT_EQ(complaints_of(run.report()), "");
}

TEST(PythonSites, OfNativeCodeGoOnIntoTheScript) {
  const Recorded run(job_of("openmpi", 1, {"/usr/bin/python3", TESTS "/recording/programs/native.py"}));
  const auto own_frames = [&](const Call& call) {
    Stack stack = run.trace.sites[call.site];
    std::erase_if(stack, std::not_fn(has_own_source));
    return stack;
  };
  EXPECT_NE(run.trace.sites[run.call(0, Barrier, 0).site].at(0).module, "");
  EXPECT_THAT(source_line_of(own_frames(run.call(0, Barrier, 0)).at(0)), HasSubstr("library.MPI_Barrier("));
  EXPECT_THAT(source_line_of(own_frames(run.call(0, Barrier, 0)).at(1)), HasSubstr("first ="));
  EXPECT_THAT(source_line_of(own_frames(run.call(0, Barrier, 1)).at(1)), HasSubstr("second ="));
  EXPECT_EQ(own_frames(run.call(0, Barrier, 2)).at(0).function, "TestBarrier.test_mpi4py");
  EXPECT_EQ(own_frames(run.events(0, 1).at(0).call).at(0).function, "TestBarrier.test_native");
}

TEST(StoredSites, OutliveTheBinaryAndNeverComeFromAnother) {
  const std::filesystem::path binary = scratch_path();
  copy_file(PROGRAMS "/calls.mpich", binary);
  const Recorded run(job_of("mpich", 2, {binary, "datatypes"}));
  const auto first_frame = [&] {
    const Trace trace = load_trace(run.folder);
    return trace.sites[trace.threads[0].events.call(1).site].at(0);
  };
  copy_file(PROGRAMS "/loops.mpich", binary, std::filesystem::copy_options::overwrite_existing);
  EXPECT_THAT(source_line_of(first_frame()), HasSubstr("MPI_Type_create_struct("));
  remove(run.folder / "lines");
  EXPECT_EQ(first_frame().file, "");
  EXPECT_EQ(first_frame().module, binary);
}

}  // namespace
}  // namespace mpirewind
