// A loop of C, C++, Fortran or Python, cut into the parts that decide when it ends. All text is in lower case.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "traces/log/code_lines.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

struct LoopParts {
  bool goes_through_range = false;
  std::string condition;
  std::vector<std::string> steps;  // which follow each round, even one that is cut short
  std::vector<std::string> body;   // the outermost statements, each with all that it holds
};

class LoopSplitter {
 public:
  LoopSplitter(std::string_view text, Language language);

  // Those that begin on the loop's first line, outermost first. None for the `while` that ends a `do` loop of C.
  std::vector<LoopParts> parts_of(const SourceLoop& loop) const;
  // The condition of a statement that begins with `if`.
  std::string_view guard_of(std::string_view statement) const;

 private:
  LoopParts indented_parts(const SourceLoop& loop) const;

  Language language_;
  std::vector<CodeLine> lines_;
  std::string joined_;
  std::vector<std::size_t> starts_;  // of each line in `joined_`, and its end
};

}  // namespace mpirewind
