#include "tools/cli/options.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <limits>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

template <typename Number>
bool read_whole_word(const std::string& word, Number& value) {
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  return error == std::errc() && stop == end;
}

template <typename Integer>
void read_integer_word(const std::string& word, Integer& value) {
  if (!read_whole_word(word, value)) {
    throw InputError(fmt::format("'{}' is not a whole number from 0 to {}", word, std::numeric_limits<Integer>::max()));
  }
}

}  // namespace

void read_word(const std::string& word, std::string& value) {
  if (word.empty()) throw InputError("the value is empty");
  value = word;
}

void read_word(const std::string& word, std::filesystem::path& value) {
  if (word.empty()) throw InputError("the path is empty");
  value = word;
}

void read_word(const std::string& word, std::uint32_t& value) { read_integer_word(word, value); }

void read_word(const std::string& word, std::uint64_t& value) { read_integer_word(word, value); }

void read_word(const std::string& word, double& value) {
  if (!read_whole_word(word, value) || !std::isfinite(value) || value <= 0) {
    throw InputError(fmt::format("'{}' is not a number above zero", word));
  }
}

void read_word(const std::string& word, Duration& value) {
  double seconds = 0;
  read_word(word, seconds);
  value = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

Parameter& Options::custom(std::string names, std::string value, std::string help, Reader read) {
  return parameters_.emplace_back(Parameter{.names = std::move(names),
                                            .value = std::move(value),
                                            .help = std::move(help),
                                            .read = std::move(read),
                                            .heading = heading_});
}

Parameter& Options::flag(std::string names, std::string help, bool& target) {
  return custom(std::move(names), "", std::move(help), [&target](const std::string& /*word*/) { target = true; });
}

}  // namespace mpirewind
