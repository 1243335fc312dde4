#include "tools/report/markup.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <sstream>

#include "traces/text.hpp"

namespace mpirewind {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  // U+FFFE and U+FFFF are valid UTF-8, but XML bars them.
  for (const char* barred : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) boost::replace_all(escaped, barred, "?");
  return escaped;
}

std::string escape_markup_lines(std::string_view text) {
  std::string escaped;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) escaped += escape_markup(line) + '\n';
  return escaped;
}

}  // namespace mpirewind
