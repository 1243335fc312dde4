// Fortran need not be indented, so the depth of its loops and branches is read from their keywords.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpirewind {

class FortranBlocks {
 public:
  // How many blocks this line lies in. Lines come in order, as written and as their code.
  std::size_t depth_of(std::string_view text, const std::string& code);

 private:
  void close(std::string_view name);

  std::vector<std::string> open_;  // "if", "do", or the label that ends a loop
};

}  // namespace mpirewind
