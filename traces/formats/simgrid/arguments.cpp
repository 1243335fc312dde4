#include "traces/formats/simgrid/arguments.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind::simgrid_format {
namespace {

// A trace gives work in flops and no machine, so one of 1 Gflop/s stands in.
constexpr double nanoseconds_a_flop = 1;

// Nearly every word is a plain number, which this reads quickly.
template <typename Number>
std::optional<Number> plain_number(std::string_view word) {
  Number number{};
  const auto [stop, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc{} && stop == word.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

Amounts::Amounts(Trace& trace) : trace_(&trace), untyped_(trace.types.intern(untyped_bytes())) {}

Amounts::Element Amounts::element(std::int64_t type) {
  if (const auto known = elements_.find(type); known != elements_.end()) return known->second;
  met_derived_type_ |= type == derived_type;
  const auto size = type == derived_type ? 1 : type_size(type);
  if (!size) throw InputError(fmt::format("{} is not the number of a SimGrid datatype", type));
  const auto named = predefined_type(type_name(type));
  return elements_[type] = named ? Element{trace_->types.intern(*named)} : Element{untyped_, *size};
}

Side Amounts::of(std::int64_t count, std::int64_t type) {
  const auto [id, multiple] = element(type);
  return {.count = count * multiple, .type = id};
}

Side Amounts::of(List counts, std::int64_t type) {
  const auto [id, multiple] = element(type);
  for (std::int64_t& count : counts) count *= multiple;
  return {.type = id, .counts = trace_->lists.intern(counts)};
}

void Arguments::expect(std::size_t least, std::size_t most, std::string_view form) const {
  if (size() >= least && size() <= most) return;
  throw InputError(fmt::format("{} takes {}, but has {}", verb_->name, form, format_count(size(), "argument")));
}

std::int64_t Arguments::integer(std::size_t at) const {
  auto number = plain_number<std::int64_t>(words_[at]);
  if (!number) number = parse_integer(words_[at]);
  if (!number) throw InputError(in_quotes(words_[at]) + " is not a whole number");
  return *number;
}

std::int64_t Arguments::count(std::size_t at) const {
  const std::int64_t number = integer(at);
  if (number < 0) throw InputError(fmt::format("the count {} is negative", number));
  trace_limits::count.check(static_cast<std::uint64_t>(number));
  return number;
}

List Arguments::counts(std::size_t first, std::size_t length) const {
  List list(length);
  for (std::size_t at = 0; at < length; ++at) list[at] = count(first + at);
  return list;
}

Duration Arguments::time(std::size_t at, double nanoseconds_each) const {
  auto number = plain_number<double>(words_[at]);
  if (!number) number = parse_number(words_[at]);
  const double nanoseconds = number.value_or(-1) * nanoseconds_each;
  if (std::isnan(nanoseconds) || nanoseconds < 0 || nanoseconds > static_cast<double>(trace_limits::time.count()))
    throw InputError(in_quotes(words_[at]) + " is not an amount of work or time");
  return Duration(std::llround(nanoseconds));
}

Duration Arguments::seconds(std::size_t at) const { return time(at, 1e9); }

Duration Arguments::flops(std::size_t at) const { return time(at, nanoseconds_a_flop); }

Rank Arguments::peer(std::size_t at, Rank undefined) const {
  const std::int64_t number = integer(at);
  if (number == undefined_peer) return undefined;
  if (number == any_source && undefined == Rank::any) return Rank::any;
  if (number == null_peer) return Rank::null;
  if (number < 0 || number > INT32_MAX) throw InputError(fmt::format("{} is not a rank", number));
  return as<Rank>(number);
}

Tag Arguments::tag(std::size_t at) const {
  const std::int64_t number = integer(at);
  if (number == any_tag) return Tag::any;
  if (number <= raw(Tag::any) || number > INT32_MAX) throw InputError(fmt::format("{} is not a tag", number));
  return as<Tag>(number);
}

}  // namespace mpirewind::simgrid_format
