#include "traces/log/loop_exits.hpp"

#include <gmock/gmock.h>

#include "traces/log/source_loops.hpp"

namespace mpirewind {
namespace {

// Of the innermost loop around the line that says "READ", which stands for a read into `x`.
LoopExit exit_around_read(std::string text, const std::string& path) {
  const std::size_t read = text.find("READ");
  const auto line = static_cast<std::uint32_t>(std::ranges::count(text.substr(0, read), '\n') + 1);
  if (text.substr(read, 5) != "READ_") {
    text.replace(read, 4,
                 path == "a.py"    ? "win.Get(x, 0)"
                 : path == "a.f90" ? "call MPI_Get(x, 1, MPI_INTEGER, 0, at, 1, MPI_INTEGER, win, e)"
                                   : "MPI_Get(&x, size, MPI_CHAR, 0, 0, size, MPI_CHAR, w); MPI_Win_flush(0, w);");
  }
  const SourceFile file{path, loops_in_source(text, path)};
  const std::vector<LoopExit> exits = exits_of_loops(text, file);
  for (std::size_t at = exits.size(); at-- > 0;) {
    if (file.loops[at].holds(line)) return exits[at];
  }
  throw std::logic_error("no loop in " + text);
}

void expect_exit(LoopExit exit, const std::string& path, std::initializer_list<const char*> texts) {
  for (const char* text : texts) EXPECT_EQ(exit_around_read(text, path), exit) << text;
}

TEST(LoopExits, ACountOrTheClockIsFixed) {
  expect_exit(
      LoopExit::fixed, "a.c",
      {"for (i = 0; i < o.skip + o.n; i++) {\n  if (i == o.skip) {\n    t = MPI_Wtime();\n  }\n  READ\n}",
       "if(r)for(long i=0;i<n;++i){READ s+=x;}", "for (size = 1;\n     size <= 64; size *= 2)\n{\n  READ\n}",
       "while (n--) { READ }", "while (b->done < b->total) {\n  READ_sample(b);\n  b->done++;\n}",
       "while (i < n) {\n  READ\n  i += size;\n}", "do {\n  READ\n} while (++i < n);", "do{\n  READ}while(++i<n);",
       "while (MPI_Wtime() - start < 3) { READ }", "do {\n  READ\n  spent = MPI_Wtime() - start;\n} while (spent < 3);",
       "for (;;) {\n  READ\n  if (++i == n) break;\n}", "for (auto cell : cells) { READ }",
       "for (i = 0; i < n; i++) {\n  READ\n  if (rc != MPI_SUCCESS) return rc;\n}",
       "for (i = 0; i < n; i++) {\n  READ\n  switch (x) {\n    case 1: break;\n  }\n}",
       "for (i = 0; i < n; i++) READ_once();",
       "while (error > small) {\n  for (i = 0; i < n; i++) { READ }\n  error = solve();\n}"});
  expect_exit(LoopExit::fixed, "a.f90",
              {"do i = 1, n\n  READ\nend do", "DO WHILE (i /= n)\n  READ\n  i = i + 1\nEND DO",
               "do\n  READ\n  i = i + 1\n  if (i > n) then\n    exit\n  end if\nend do"});
  expect_exit(LoopExit::fixed, "a.py",
              {"for _ in range(n):\n    READ", "while time.time() < end:\n    READ",
               "while True:\n    READ\n    i += 1\n    if i == n:\n        break"});
}

TEST(LoopExits, AValueThatIsReadIsFound) {
  expect_exit(LoopExit::found, "a.c",
              {"while (!x) { READ ++spins; usleep(10); }", "for (spins = 0; x == 0; spins++) { READ }",
               "if(r)do{\n  READ}while(!x);", "for (spins = 0;; ++spins) {\n  READ\n  if (x)\n    break;\n}",
               "while (!done) {\n  READ\n  if (x > 3) done = 1;\n}", "while (seen < n) {\n  READ\n  if (x) seen++;\n}",
               "while (seen < n) {\n  READ\n  seen += x;\n}", "while (READ_flag(spins++) == 0) usleep(10);",
               "while (!x) x = READ_flag();",
               "while (READ_flag() < n) std::this_thread::sleep_for(std::chrono::milliseconds(1));",
               "while (!x) {\n  for (i = 0; i < n; i++) { READ }\n}", "for (k = 0; k < 3; k++) while (!x) { READ }"});
  expect_exit(LoopExit::found, "a.f90",
              {"do while (x == 0)\n  READ\n  spins = spins + 1\nend do", "do\n  READ\n  if (x /= 0) exit\nend do"});
  expect_exit(LoopExit::found, "a.py",
              {"while x[0] == 0:\n    READ\n    spins += 1",
               "for spins in itertools.count():\n    READ\n    if x[0]:\n        break"});
}

TEST(LoopExits, AMixtureOrAHiddenExitIsUnknown) {
  expect_exit(LoopExit::unknown, "a.c",
              {"for (i = 0; i < n; i++) {\n  READ\n  if (x) break;\n}", "while (!x && ++spins < limit) { READ }",
               "while (!alarm_has_rung) { READ }", "while (keep_running()) { READ }",
               "while (i < n) {\n  READ\n  if (!x) continue;\n  i++;\n}",
               "for (i = 0; i < n; i++) {\n  READ\n  if (ask()) i--;\n}", "FOR_EACH(cell) {\n  READ\n}"});
  expect_exit(LoopExit::unknown, "a.py", {"for _ in range(n):\n    READ\n    if x[0]:\n        return"});
}

}  // namespace
}  // namespace mpirewind
