#include "tools/cli/options.hpp"

#include <fmt/core.h>

#include <utility>

#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

template <typename Integer>
void read_integer_word(const std::string& word, Integer& value) {
  const auto number = parse_integer(word);
  if (!number || *number < 0) throw InputError(fmt::format("{} is not a whole number of 0 or more", in_quotes(word)));
  if (!std::in_range<Integer>(*number)) throw InputError(fmt::format("{} is too large", in_quotes(word)));
  value = static_cast<Integer>(*number);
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
  const auto number = parse_number(word);
  if (!number || *number <= 0) throw InputError(fmt::format("{} is not a number above zero", in_quotes(word)));
  value = *number;
}

void read_word(const std::string& word, Duration& value) {
  const auto duration = parse_duration(word);
  if (!duration || *duration <= Duration::zero()) {
    throw InputError(fmt::format("{} is not a time above zero, such as 30 or 5min", in_quotes(word)));
  }
  if (*duration > trace_limits::time) throw InputError(fmt::format("{} is too long", in_quotes(word)));
  value = *duration;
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
