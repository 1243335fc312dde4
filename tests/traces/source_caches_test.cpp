#include "traces/log/source_caches.hpp"

#include <gmock/gmock.h>

#include "models/random.hpp"
#include "traces/log/source_occasions.hpp"
#include "traces/log/source_peers.hpp"
#include "traces/log/source_rank_branches.hpp"
#include "traces/log/source_scale.hpp"

namespace mpirewind {
namespace {

using Fills = std::vector<LineRange>;

Fills fills_in(std::string_view text, const char* file) { return cache_fills_in_source({text, language_of(file)}); }

// Of the line that is marked so.
bool may_fill_cache(const std::string& text, const char* file = "a.c") {
  const auto line = 1 + std::ranges::count(text.substr(0, text.find("HERE")), '\n');
  return std::ranges::any_of(fills_in(text, file), [&](const LineRange& fill) { return fill.holds(line); });
}

TEST(CacheFills, AreBranchesThatStoreWhatTheyLookedUp) {
  const char* text = R"(for (int step = 0; step < steps; step++) {
  MPI_Comm *own = &cache[step % FIELDS];
  if (*own == MPI_COMM_NULL) MPI_Comm_dup(MPI_COMM_WORLD, own);
  if (!made[key])
  {
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[key]);
    made[key] = 1;
  }
  if (types.find(size) == types.end()) {
    MPI_Type_contiguous(size, MPI_INT, &type);
    types.emplace(size, type);
  }
})";
  EXPECT_EQ(fills_in(text, "a.cpp"), (Fills{{3, 3}, {4, 7}, {9, 11}}));
}

TEST(CacheFills, FollowASearchThatReturnsItsFind) {
  const char* text = R"(MPI_Comm comm_for(int key) {
  for (int i = 0; i < used; i++)
    if (keys[i] == key) return comms[i];
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[used]);
  keys[used] = key;
  return comms[used++];
}
void other(void) { keys[0] = 0; })";
  EXPECT_EQ(fills_in(text, "a.c"), (Fills{{3, 6}}));
}

TEST(CacheFills, InPythonAndFortran) {
  EXPECT_EQ(fills_in("if key not in self.comms:\n    self.comms[key] = world.Dup()\nuse(key)", "a.py"),
            (Fills{{1, 2}}));
  EXPECT_EQ(fills_in("IF (comms(k) == MPI_COMM_NULL) THEN\n  CALL MPI_Comm_dup(w, comms(k), e)\nEND IF", "a.f90"),
            (Fills{{1, 2}}));
}

TEST(CacheFills, MayLeaveTheLookUpToTheLanguage) {
  EXPECT_EQ(fills_in("@functools.lru_cache(None)\ndef comm(key):\n  return world.Dup()\nuse()", "a.py"),
            (Fills{{1, 3}}));
  EXPECT_EQ(fills_in("try:\n  c = t[k]\nexcept KeyError:\n  c = t[k] = world.Dup()", "a.py"), (Fills{{1, 4}}));
  EXPECT_EQ(fills_in("auto [it, fresh] = t.try_emplace(k);\nif (fresh)\n  make(it);\nuse(it);", "a.cpp"),
            (Fills{{2, 3}}));
}

TEST(CacheFills, AreFoundWhateverFormTheLookUpTakes) {
  const std::string make = "MPI_Comm_dup(world, &comms[used]); keys[used++] = key; // HERE\n";
  const std::string find =
      "int find(int key) { for (int i = 0; i < used; i++) if (keys[i] == key) return i; return -1; }\n";
  for (const std::string& text : {
           find + "void get(int key) {\nint at = find(key);\nif (at < 0) {\n" + make + "}}",
           find + "void get(int key) {\nif (find(key) >= 0) hits++;\nelse {\n" + make + "}}",
           find + "void add(int key) {" + make.substr(0, make.find('/')) +
               "}\nvoid get(int k) {\nif (find(k) < 0)\nadd(k); // HERE\n}",
           "void get(int key) {\nint found = 0;\nfor (int i = 0; i < 9; i++) if (keys[i] == key) found = 1;\nif "
           "(!found) {\n" +
               make + "}}",
           "void get(int key) {\nint i;\nfor (i = 0; i < used && keys[i] != key; i++);\nif (i == used) {\n" + make +
               "}}",
           "void get(int key) {\nwhile (used <= key) {\n" + make + "}}",
           "void get(int key) {\nif (key < used) return;\n" + make + "}",
           "void run() {\nfor (int step = 0; step < steps; step++) {\nif (step < 16) {\n" + make + "}}}",
           std::string("void get(int key) {\nif (!table_has(table, key)) {\nMPI_Comm_dup(w, &c); // "
                       "HERE\ntable_put(table, key, c);\n}}"),
           std::string("MPI_Comm get(int k) {\nreturn made[k] ? made[k] : (made[k] = make(k)); // HERE\n}"),
           std::string(
               "void get(int key) {\nstruct entry* e = head;\nwhile (e && e->key != key) e = e->next;\nif (e) return;\n"
               "e = malloc(sizeof *e);\nMPI_Comm_dup(w, &e->comm); // HERE\ne->next = head;\nhead = e;\n}"),
       })
    EXPECT_TRUE(may_fill_cache(text)) << text;
  EXPECT_TRUE(
      may_fill_cache("def get(k):\n  c = t.get(k)\n  if c is None:\n    c = w.Dup()  # HERE\n    t[k] = c", "a.py"));
  EXPECT_TRUE(may_fill_cache(
      "def get(k):\n  for key, c in made:\n    if key == k:\n      return c\n  made.append((k, w.Dup()))  # HERE",
      "a.py"));
  EXPECT_TRUE(
      may_fill_cache("subroutine get(k)\ndo i = 1, n\n  if (keys(i) == k) return\nend do\nn = n + 1\n"
                     "call mpi_comm_dup(w, comms(n), e) ! HERE\nkeys(n) = k\nend",
                     "a.f90"));
}

TEST(CacheFills, IncludeATableThatFillsItselfOrIsFilledInTheFirstRound) {
  EXPECT_TRUE(may_fill_cache("t = defaultdict(w.Dup)\nfor s in range(n):\n  t[s % 48].Barrier()  # HERE", "a.py"));
  const std::string loop = "int main() {\nfor (int step = 0; step < n; step++) {\nint year = step / 365;\n";
  EXPECT_TRUE(may_fill_cache(loop + "if (year == 0)\nset_up(step); // HERE\n}}"));
  EXPECT_FALSE(may_fill_cache(loop + "if (year % 2 == 0)\nset_up(step); // HERE\n}}"));
}

TEST(CacheFills, AreNotLeaksUnderOtherConditions) {
  const std::string make = "MPI_Comm_dup(world, &comms[used++]); // HERE\n";
  const std::string loop = "int main() {\nint n = read_size(input);\nfor (int step = 0; step < n; step++) {\n";
  for (const std::string& text : {
           loop + "if (step % 4 == 0)\n" + make + "}}",
           loop + "if (strcmp(mode, \"leak\") == 0) {\nrun(mode);\n" + make + "}}}",
           loop + "if (step % n == 0) {\nwrite(input);\n" + make + "}}}",
           loop + "if (is_due(step)) {\nwrite(step);\n" + make + "}}}",
           loop + "MPI_Allreduce(x, &norm, 1, t, op, w);\nif (norm < 1) continue;\nx[0] = f(norm);\n" + make + "}}",
           loop + "ierr = solve(x);\nif (ierr) return ierr;\nx[0] = f(x);\n" + make + "}}",
           loop + "for (int i = 0; i < 3; i++)\n" + make + "}}",
       })
    EXPECT_FALSE(may_fill_cache(text)) << text;
}

TEST(CacheFills, IncludeATableWhoseOldestEntryIsReleased) {
  const std::string loop = "int main() {\nfor (int step = 0; step < n; step++) {\n";
  EXPECT_TRUE(may_fill_cache(
      loop + "MPI_Comm_dup(w, &c); // HERE\nold.push_back(c);\nif (old.size() > 20) MPI_Comm_free(&old.front());\n}}"));
  EXPECT_TRUE(may_fill_cache(
      loop + "if (step >= 20) MPI_Comm_free(&ring[step % 20]);\nMPI_Comm_dup(w, &ring[step % 20]); // HERE\n}}"));
  EXPECT_FALSE(may_fill_cache(
      loop + "MPI_Comm_dup(w, &c); // HERE\nold.push_back(c);\nif (step > 2) MPI_Type_free(&type);\n}}"));
}

TEST(CacheFills, IncludePoolsAndBatches) {
  EXPECT_TRUE(
      may_fill_cache("MPI_Comm get() {\nif (spares > 0) return spare[--spares];\nMPI_Comm_dup(w, &c); // HERE\n}"));
  EXPECT_TRUE(may_fill_cache("def get():\n  if spare:\n    return spare.pop()\n  return w.Dup()  # HERE", "a.py"));
  const std::string objects =
      "void make(S* s) {\nMPI_Comm_dup(w, &s->comm); // HERE\n}\nvoid drop(S* s) { MPI_Comm_free(&s->comm); }\n";
  const std::string loop = "int main() {\nfor (int step = 0; step < n; step++) {\nmake(s);\n";
  EXPECT_TRUE(may_fill_cache(objects + loop + "if (step % 25 == 0) drop(s);\n}}"));
  EXPECT_FALSE(may_fill_cache(objects + loop + "if (is_tidy) drop(s);\n}}"));
}

TEST(CacheFills, AreNotHandlesThatAreOverwritten) {
  EXPECT_FALSE(
      may_fill_cache("void f(S* s) {\nif (s->load > 1) {\nMPI_Comm_dup(w, &s->comm); // HERE\ns->load = 0;\n}}"));
  EXPECT_FALSE(
      may_fill_cache("int is_due(S* s) { return s->load > 1; }\nvoid split(S* s) { MPI_Comm_dup(w, &s->comm); }\n"
                     "int main() {\nfor (;;) {\nif (is_due(&s))\nsplit(&s); // HERE\n}}"));
  EXPECT_TRUE(may_fill_cache("void f(S* s) {\nif (s->comm == MPI_COMM_NULL)\nMPI_Comm_dup(w, &s->comm); // HERE\n}"));
  EXPECT_FALSE(
      may_fill_cache("do it = 1, n\n  if (it <= 5) cycle\n  call mpi_comm_dup(w, c(k), e) ! HERE\nend do", "a.f90"));
}

TEST(CacheFills, AnyTextHasAnAnswer) {
  const std::string_view pieces = "(){}[];,=&*.:?!\n\n  ";
  constexpr std::array words{"if", "else", "for", "do", "try", "def", "return", "a", "MPI_Send", "@", "++", "auto"};
  Random random(1);
  for (int round = 0; round < 600; ++round) {
    std::string text;
    while (text.size() < 200) {
      text += pieces[random.between(0, pieces.size() - 1)];
      if (random.between(0, 1) == 0) text += words[random.between(0, words.size() - 1)];
    }
    const SourceFlow flow(text, as<Language>(round % 3));
    const auto lines = 1 + std::ranges::count(text, '\n');
    for (const LineRange& fill : cache_fills_in_source(flow)) EXPECT_LE(fill.last, lines) << text;
    for (const auto reader : {occasional_lines, calls_with_settings, calls_of_some_ranks}) {
      for (const LineFact& fact : reader(flow)) EXPECT_LE(fact.lines.last, lines) << text;
    }
    for (const ScaleCondition& one : untried_conditions(text, flow.language(), {{}}))
      EXPECT_LE(one.line, lines) << text;
    for (const LineFact& peer : peers_in_source(flow)) EXPECT_LE(peer.lines.last, lines) << text;
  }
}

TEST(CacheFills, AreNotOtherBranches) {
  const char* text = R"(int step(void) {
  double *work = malloc(size);
  if (work == NULL) return 1;
  work[0] = 1;
  if (error) return error;
  error = MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (comm != MPI_COMM_NULL) MPI_Comm_dup(comm, &copy);
  if (strcmp(argv[1], "split") == 0) MPI_Comm_split(comm, 0, rank, &half);
  if (now >= next_output) {
    next_output += interval;
    MPI_File_open(comm, name, mode, info, &file);
  }
})";
  EXPECT_THAT(fills_in(text, "a.c"), testing::IsEmpty());
}

}  // namespace
}  // namespace mpirewind
