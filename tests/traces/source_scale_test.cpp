#include "traces/log/source_scale.hpp"

#include <gmock/gmock.h>

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The body starts on line 4.
std::vector<ScaleCondition> untried_in(const std::string& body, const std::vector<std::vector<std::uint32_t>>& lines) {
  std::set<LinesRun> processes;
  for (const auto& own : lines) {
    LinesRun run;
    for (const std::uint32_t line : own) run[line] = {"MPI_Barrier"};
    processes.insert(run);
  }
  return untried_conditions(
      "#define CHUNK 4096\nint main() {\n"
      "  MPI_Comm_size(w, &size); MPI_Comm_rank(w, &rank); int n = atoi(argv[1]);\n" +
          body + "}",
      Language::c, processes);
}

TEST(UntriedConditions, IncludeABranchOnTheRanksThatNoRunTook) {
  const std::string body = "if (size > 64)\n MPI_Bcast(x, 1, t, 0, w);\nelse\n MPI_Barrier(w);\n";
  EXPECT_THAT(untried_in(body, {{7}}), ElementsAre(ScaleCondition{4, ScaleAxis::ranks, 64, 64}));
  EXPECT_THAT(untried_in(body, {{5}, {7}}), IsEmpty());
  EXPECT_THAT(untried_in("if (size % 2 == 1)\n MPI_Barrier(w);\n", {{3}}),
              ElementsAre(ScaleCondition{.line = 4, .modulus = 2}));
}

TEST(UntriedConditions, IncludeAValueThatIsCutOff) {
  EXPECT_THAT(untried_in("int k = size < 10 ? size : 10;\nMPI_Bcast(x, k, t, 0, w);\n", {{5}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::ranks, 10, 10}));
  EXPECT_THAT(untried_in("int k = min(n * n, CHUNK);\nMPI_Bcast(x, k, t, 0, w);\n", {{5}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::input}));
  EXPECT_THAT(untried_in("MPI_Bcast(x, 1, t, rank / 16, w);\n", {{4}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::ranks, 16, 16}));
}

TEST(UntriedConditions, FollowTheScaleThroughContainersAndUpdates) {
  for (const std::string given : {"std::vector<char> b(4), a(n);", "a.resize(n);", "a += n;", "a *= n;"}) {
    EXPECT_THAT(untried_in(given + "\nint k = std::min(a.size(), CHUNK);\nMPI_Bcast(x, k, t, 0, w);\n", {{6}}),
                testing::Contains(ScaleCondition{5, ScaleAxis::input}))
        << given;
  }
}

TEST(UntriedConditions, IncludeABranchThatNoRankHasSkipped) {
  EXPECT_THAT(
      untried_in("int lo = 9 * rank / size, hi = 9 * (rank + 1) / size;\nif (lo < hi)\n MPI_Barrier(w);\n", {{6}}),
      ElementsAre(ScaleCondition{5, ScaleAxis::ranks}));
  EXPECT_THAT(untried_in("int own = 9 / size;\nif (own == 0) return 0;\nMPI_Barrier(w);\n", {{6}}),
              ElementsAre(ScaleCondition{5, ScaleAxis::ranks}));
  EXPECT_THAT(untried_in("if (size > 1)\n MPI_Barrier(w);\n", {{5}}), IsEmpty());
}

TEST(UntriedConditions, IncludeTheLengthOfAPrintedRank) {
  EXPECT_THAT(untried_in("sprintf(name, \"%d\", rank);\nMPI_Bcast(name, strlen(name), t, 0, w);\n", {{5}}),
              ElementsAre(ScaleCondition{5, ScaleAxis::ranks}));
}

TEST(UntriedConditions, IncludeAnInputThatOutgrowsWhatTheRanksGive) {
  EXPECT_THAT(untried_in("int fits = n <= 128 * size;\nif (fits)\n MPI_Barrier(w);\n", {{6}}),
              testing::Contains(ScaleCondition{4, ScaleAxis::input}));
}

TEST(UntriedConditions, IncludeASliceOfFixedLength) {
  EXPECT_THAT(untried_conditions("n = int(sys.argv[1])\nx = [0] * n\ncomm.Bcast(x[:32])\n", Language::python,
                                 {{{3, {"MPI_Bcast"}}}}),
              ElementsAre(ScaleCondition{3, ScaleAxis::input}));
}

TEST(UntriedConditions, IncludeMasksAndNarrowTypes) {
  EXPECT_THAT(untried_in("MPI_Send(x, 1, t, 0, rank & 7, w);\n", {{4}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::ranks, 8, 8}));
  EXPECT_THAT(untried_in("unsigned char tag = rank;\nMPI_Send(x, 1, t, 0, tag, w);\n", {{5}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::ranks}));
}

TEST(UntriedConditions, IncludeACountThatGrowsForNoReasonInTheText) {
  const std::set<LinesRun> run{{{3, {"MPI_Bcast"}}}};
  const auto untried = [&](const std::string& input) {
    return untried_conditions("int main(int c, char* v[]) {\n" + input + "\nMPI_Bcast(x, n, t, 0, w);\n}", Language::c,
                              run, {3});
  };
  EXPECT_THAT(untried("n = atoi(v[1]);"), IsEmpty());
  EXPECT_THAT(untried("n = settings.cells;"),
              ElementsAre(ScaleCondition{.line = 3, .axis = ScaleAxis::input, .is_untraced = true}));
}

TEST(UntriedConditions, AreToldApartOnOneLineByWhatTheyCall) {
  EXPECT_THAT(untried_in("if (size > 8) MPI_Bcast(x, 1, t, 0, w); else MPI_Barrier(w);\n", {{4}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::ranks, 8, 8}));
}

TEST(UntriedConditions, IncludeADivisionAndAConstantThatIsHeldInAMemberOrATable) {
  EXPECT_THAT(untried_in("int full = n * n / CHUNK;\nfor (int s = 0; s <= full; ++s) MPI_Barrier(w);\n", {{5}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::input, 4096}));
  EXPECT_THAT(untried_in("l->group = 8;\nMPI_Bcast(x, 1, t, (rank - 1) / l->group, w);\n", {{5}}),
              ElementsAre(ScaleCondition{5, ScaleAxis::ranks, 8}));
  EXPECT_THAT(untried_in("while (size > tuning[row].most) row++;\nMPI_Bcast(x, row, t, 0, w);\n", {{5}}),
              ElementsAre(ScaleCondition{4}));
}

TEST(UntriedConditions, IncludeADivisionInAHelper) {
  EXPECT_THAT(untried_conditions(R"(int parts(int a, int b) { return (a + b - 1) / b; }
void dump(struct io* io) { MPI_Bcast(x, io->writers, t, 0, w); }
int main() { MPI_Comm_size(w, &size); io.writers = parts(size, io.group); dump(&io); })",
                                 Language::c, {{{2, {"MPI_Bcast"}}, {3, {"dump"}}}}),
              ElementsAre(ScaleCondition{1}));
}

TEST(UntriedConditions, IncludeARealNumberThatIsRounded) {
  EXPECT_THAT(
      untried_in("double dx = 1.0 / size;\nint parts = (int)ceil(0.001 / dx);\nMPI_Bcast(x, parts, t, 0, w);\n", {{6}}),
      ElementsAre(ScaleCondition{5}));
}

TEST(UntriedConditions, IncludeABoundOnWhatALoopOverTheScaleAddsUp) {
  EXPECT_THAT(
      untried_in(
          "for (int r = 0; r < size; r++) { p.used++;\nif (p.used == 8) break; }\nMPI_Bcast(x, p.used, t, 0, w);\n",
          {{6}}),
      ElementsAre(ScaleCondition{5}));
  EXPECT_THAT(untried_in("for (int r = 0; r < size; r++) {\nif (r + 1 == 8) break;\nMPI_Barrier(w); }\n", {{6}}),
              ElementsAre(ScaleCondition{5, ScaleAxis::ranks, 8}));
  EXPECT_THAT(
      untried_in("for (int i = 0; i < n; i++) { batch.push_back(i);\nif (batch.size() >= CHUNK)\nMPI_Barrier(w); }\n",
                 {{3}}),
      testing::Contains(ScaleCondition{5, ScaleAxis::input}));
}

TEST(UntriedConditions, IncludeACaseOrAnEntryThatTheRanksChoose) {
  EXPECT_THAT(untried_in("switch (size) { case 9: k = 2; break; default: k = 1; }\nMPI_Bcast(x, k, t, 0, w);\n", {{5}}),
              ElementsAre(ScaleCondition{4}));
  EXPECT_THAT(untried_in("int parts[] = {1, 1, 1, 1, 1, 2};\nMPI_Bcast(x, parts[size], t, 0, w);\n", {{5}}),
              ElementsAre(ScaleCondition{5}));
  EXPECT_THAT(
      untried_conditions("n = comm.Get_size()\nfor r, field in zip(range(n), FIELDS):\n    comm.Bcast(field, root=r)\n",
                         Language::python, {{{3, {"MPI_Bcast"}}}}),
      ElementsAre(ScaleCondition{2}));
}

TEST(UntriedConditions, IncludeOneInsideABranchThatMakesNoOtherCall) {
  EXPECT_THAT(untried_in("if (rank == 0) {\nif (size > 64)\nMPI_Send(x, 1, t, 1, 0, w); }\n", {{3}}),
              ElementsAre(ScaleCondition{5, ScaleAxis::ranks, 64, 64}));
}

TEST(UntriedConditions, IncludeALibrarysAnswerAboutACommunicator) {
  EXPECT_THAT(untried_in("int k = writers_of(comm);\nMPI_Bcast(x, k, t, 0, w);\n", {{5}}),
              ElementsAre(ScaleCondition{.line = 4, .callee = "writers_of"}));
}

TEST(UntriedConditions, IncludeALoopInSteps) {
  EXPECT_THAT(untried_in("for (int j = 0; j < n; j += CHUNK)\nMPI_Barrier(w);\n", {{5}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::input, 4096, 4096}));
}

TEST(UntriedConditions, IncludeATotalThatAnotherFunctionSetsBack) {
  EXPECT_THAT(
      untried_conditions(R"(void drain(struct pool* p) { MPI_Waitall(p->used, r, s); p->used = 0; }
void post(struct pool* p) { MPI_Isend(x, 1, t, 0, 0, w, r + p->used++);
  if (p->used == 12) drain(p); }
int main() { MPI_Comm_size(w, &size); for (int r = 0; r < size; ++r) post(&p);
  drain(&p); })",
                         Language::c, {{{1, {"MPI_Waitall"}}, {2, {"MPI_Isend"}}, {4, {"post"}}, {5, {"drain"}}}}),
      ElementsAre(ScaleCondition{3}));
}

TEST(UntriedConditions, LeaveOutPayloadAndTheReadingOfArguments) {
  EXPECT_THAT(untried_in(R"(for (int a = 1; a < argc; a++) if (a + 1 < argc) n = strtol(argv[++a], 0, 10);
for (int i = 0; i < n; ++i) mine[i] = {rank + i, 0, 0, 1};
MPI_Sendrecv(x, n, t, 0, 0, mine, n, t, 0, 0, w, s);
)",
                         {{6}}),
              IsEmpty());
}

TEST(UntriedConditions, AreReadPastADigitSeparator) {
  EXPECT_THAT(untried_in("if (size > 1'000)\nMPI_Barrier(w);\n", {{3}}),
              ElementsAre(ScaleCondition{4, ScaleAxis::ranks, 1000, 1000}));
}

TEST(UntriedConditions, LeaveOutWhatChangesNoCall) {
  EXPECT_THAT(untried_in(R"(if (size > 64) puts("large");
int left = rank > 0 ? rank - 1 : -1;
double heat = n < 100 ? 1 : 2;
if (n / size < 2) MPI_Abort(w, 1);
if (n == 7) MPI_Barrier(w);
for (int i = 0; i < 4; ++i) MPI_Send(&heat, n, t, left, 0, w);
)",
                         {{9}}),
              IsEmpty());
}

}  // namespace
}  // namespace mpirewind
