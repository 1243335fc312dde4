#include <gmock/gmock.h>

#include "tests/support/sample_reports.hpp"
#include "tools/report/html/page.hpp"
#include "tools/report/output_file.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;
using testing::Not;

std::size_t occurrences(const std::string& text, const std::string& word) {
  std::size_t count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

std::string excerpt_of(const std::string& name, const std::string& content, std::uint32_t line) {
  const std::filesystem::path file = std::filesystem::path(testing::TempDir()) / (std::to_string(getpid()) + name);
  write_output(file, content);
  std::string excerpt = draw_source({.call = "MPI_Send", .stack = {{.file = file, .line = line}}});
  std::filesystem::remove(file);
  return excerpt;
}

TEST(Html, FoldsLikeRanksAndStaysSmall) {
  const std::string page = to_html(sample::report_of({sample::ring_deadlock(2048, 4096)}), {});
  EXPECT_LT(page.size(), 20'000U);
  EXPECT_THAT(page, HasSubstr("Culprit: ranks 0-2047 at <code>halo.c:41"));
  EXPECT_THAT(page, HasSubstr("ranks 2048-4095"));
  EXPECT_LT(page.find("<h1>fail</h1>"), page.find("<h2>"));
}

TEST(Html, TheGraphHasANodeForEachCulpritAndOneForAllVictims) {
  const std::string graph = draw_wait_graph(sample::ring_deadlock(3, 100));
  EXPECT_EQ(occurrences(graph, "<rect class=\"culprit\""), 3U);
  EXPECT_EQ(occurrences(graph, "<rect class=\"victim\""), 1U);
  EXPECT_EQ(occurrences(graph, "arrow culprit"), 3U);
  EXPECT_EQ(occurrences(graph, "arrow victim"), 1U);
}

TEST(Html, NamesStayText) {
  const std::string name = "\"><script>alert(1)</script>";
  Finding finding = sample::ring_deadlock(2, 3);
  finding.summary = finding.basis = finding.witness = finding.thresholds[0].library = name;
  finding.notes = finding.story = finding.advice = {name};
  finding.growth = {name, {1, 2}, 5};
  for (Site& site : finding.sites) {
    site.call = site.text = name;
    site.stack = {{name, 0, name, name, 1}, {name, 0, name, name, 2}};
  }
  Report report = sample::report_of({finding});
  report.doubts = report.trace.unsupported = {name};
  EXPECT_THAT(to_html(report, {.trace_path = name}), Not(HasSubstr("<scr")));
  EXPECT_THAT(sweep_to_html({name, {{name, Verdict::fail, {}, name}}, {}, name, name, {{name, name}}}, {name}),
              Not(HasSubstr("<scr")));
}

TEST(Html, QuotesSourceFilesAndNothingElse) {
  const std::string source = "1\n2\n3\n4\r\nif (a<b)\tMPI_Send();\r\n6\n";
  EXPECT_THAT(excerpt_of("a.c", source, 5),
              HasSubstr("<span class=\"here\"><i>    5</i>  if (a&lt;b)    MPI_Send();</span>"));
  EXPECT_THAT(excerpt_of("a.c", source, 5), Not(HasSubstr("may have changed")));
  EXPECT_THAT(excerpt_of("a.c", source, 1), HasSubstr("may have changed"));
  EXPECT_EQ(excerpt_of("a.c", source, 7), "");
  EXPECT_EQ(excerpt_of("notes.txt", source, 5), "");
}

TEST(Html, CarriesGrowthOnToTheCeiling) {
  const std::string page = to_html(sample::report_of({sample::leak()}), {});
  EXPECT_THAT(page, HasSubstr("ceiling: 2,046"));
  EXPECT_THAT(page, HasSubstr("fails in cycle 2,047"));
}

}  // namespace
}  // namespace mpirewind
