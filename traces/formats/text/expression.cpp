#include "traces/formats/text/expression.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind::text_format {
namespace {

// NOLINTBEGIN(misc-no-recursion): parentheses nest, up to the limit on nesting.
class Calculator {
 public:
  Calculator(std::string_view text, const Variables& variables) : text_(text), rest_(text), variables_(&variables) {}

  std::int64_t whole() {
    const std::int64_t value = sum();
    if (!rest_.empty()) refuse("is not a whole number");
    return value;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const { throw InputError(in_quotes(text_) + " " + cause); }

  char take_one_of(std::string_view signs) {
    rest_ = trim(rest_);
    if (rest_.empty() || signs.find(rest_.front()) == std::string_view::npos) return '\0';
    const char sign = rest_.front();
    rest_.remove_prefix(1);
    return sign;
  }

  std::int64_t apply(std::int64_t left, char sign, std::int64_t right) const {
    if (sign == '/' || sign == '%') {
      if (right <= 0) refuse("divides by a number that is not above zero");
      // A remainder is never negative, so that (rank-1)%size wraps around.
      return sign == '/' ? left / right : left % right + (left % right < 0 ? right : 0);
    }
    std::int64_t result = 0;
    const bool overflows = (sign == '+' && __builtin_add_overflow(left, right, &result)) ||
                           (sign == '-' && __builtin_sub_overflow(left, right, &result)) ||
                           (sign == '*' && __builtin_mul_overflow(left, right, &result));
    if (overflows) refuse("is too large");
    return result;
  }

  std::int64_t sum() {
    std::int64_t value = take_one_of("-") != '\0' ? apply(0, '-', product()) : product();
    while (const char sign = take_one_of("+-")) value = apply(value, sign, product());
    return value;
  }

  std::int64_t product() {
    std::int64_t value = factor();
    while (const char sign = take_one_of("*/%")) value = apply(value, sign, factor());
    return value;
  }

  std::int64_t factor() {
    if (take_one_of("(") != '\0') {
      trace_limits::nesting.check(++depth_);
      const std::int64_t value = sum();
      if (take_one_of(")") == '\0') refuse("lacks a closing parenthesis");
      --depth_;
      return value;
    }
    const std::string_view atom = rest_.substr(0, rest_.find_first_of("+-*/%() \t"));
    rest_.remove_prefix(atom.size());
    if (const auto number = parse_integer(atom)) return *number;
    if (atom.empty() || std::isalpha(static_cast<unsigned char>(atom.front())) == 0) refuse("is not a whole number");
    return variable(lower_case(atom));
  }

  std::int64_t variable(const std::string& name) const {
    const auto& [job, rank, size, counters] = *variables_;
    const auto counter =
        std::find_if(counters.rbegin(), counters.rend(), [&](const auto& open) { return open.first == name; });
    if (counter != counters.rend()) return counter->second;
    if (name == "rank") return rank;
    if (name == "size") return size;
    if (name == "job") return job;
    if (name == "next") return (rank + 1) % size;
    if (name == "prev") return (rank + size - 1) % size;
    std::vector<std::string_view> known{"rank", "size", "job", "next", "prev"};
    for (const auto& open : counters) known.emplace_back(open.first);
    throw InputError(in_quotes(name) + " is neither a number nor a variable" + did_you_mean(name, known));
  }

  std::string_view text_;
  std::string_view rest_;
  const Variables* variables_;
  std::uint64_t depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::int64_t evaluate(std::string_view expression, const Variables& variables) {
  const auto number = parse_integer(expression);
  return number ? *number : Calculator(expression, variables).whole();
}

std::uint64_t Span::size() const {
  const auto steps =
      (static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first)) / static_cast<std::uint64_t>(step);
  return std::max(steps, steps + 1);
}

std::int64_t Span::operator[](std::uint64_t at) const {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(first) + at * static_cast<std::uint64_t>(step));
}

Span evaluate_span(std::string_view text, const Variables& variables) {
  constexpr auto absent = std::string_view::npos;
  Span span;
  if (const std::size_t dots = text.find(".."); dots != absent) {
    span = {evaluate(text.substr(0, dots), variables), evaluate(text.substr(dots + 2), variables)};
  } else if (const std::size_t dash = text.find('-');
             dash != absent && dash > 0 && text.find_first_not_of("0123456789-/ ") == absent) {
    const std::string_view rest = text.substr(dash + 1);
    const std::size_t slash = rest.find('/');
    span = {evaluate(text.substr(0, dash), variables), evaluate(rest.substr(0, slash), variables),
            slash == absent ? 1 : evaluate(rest.substr(slash + 1), variables)};
  } else {
    span.first = span.last = evaluate(text, variables);
  }
  if (span.last < span.first || span.step <= 0) throw InputError("the range " + in_quotes(text) + " does not count up");
  return span;
}

}  // namespace mpirewind::text_format
