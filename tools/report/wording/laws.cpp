#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tools/report/phrases.hpp"
#include "tools/report/wording/extrapolated.hpp"
#include "traces/describe.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using laws::Field;

constexpr std::size_t table_entries_shown_max = 8;

std::string term_text(const laws::Term& term) {
  constexpr std::array scopes{"", " [in MPI_COMM_WORLD]", " [of the peer]"};
  return term.name + scopes.at(index(term.scope));
}

std::string formula_text(const laws::Formula& formula, bool is_rank) {
  if (formula.term == nullptr) return is_rank ? describe(as<Rank>(formula.offset)) : std::to_string(formula.offset);
  const auto multiple = [](std::int64_t factor, const laws::Term& term) {
    if (factor == 1) return term_text(term);
    return term.name.find_first_of("+-/%") == std::string::npos ? fmt::format("{}*{}", factor, term_text(term))
                                                                : fmt::format("{}*({})", factor, term_text(term));
  };
  std::string text = multiple(formula.factor, *formula.term);
  if (formula.other != nullptr) text += " + " + multiple(formula.other_factor, *formula.other);
  if (formula.offset != 0) text += fmt::format(" {} {}", formula.offset < 0 ? '-' : '+', std::abs(formula.offset));
  if (formula.divisor != 1) text = fmt::format("({})/{}", text, formula.divisor);
  return formula.total == 0 ? text : fmt::format("{} with s={}", text, formula.total);
}

// Of its rivals, the simplest.
std::string law_text(const laws::LawPtr& law, bool is_rank) {
  if (!law) return "no law";
  const laws::Rule& rule = law->simplest();
  if (const auto* formula = std::get_if<laws::Formula>(&rule)) return formula_text(*formula, is_rank);
  if (const auto* cases = std::get_if<laws::Cases>(&rule)) {
    const std::string then = law_text(cases->then, is_rank);
    const std::string otherwise = law_text(cases->otherwise, is_rank);
    return fmt::format("({} if {}, else {})", then, term_text(*cases->condition), otherwise);
  }
  const auto& table = std::get<laws::Table>(rule);
  std::vector<std::string> entries;
  for (const auto& [key, entry] : table.entries) {
    if (entries.size() == table_entries_shown_max) entries.emplace_back("...");
    if (entries.size() < table_entries_shown_max)
      entries.push_back(fmt::format("{}: {}", key, law_text(entry, is_rank)));
  }
  return fmt::format("by {}{} {{{}}}", table.loop ? "ijkl"[*table.loop] : 'r',
                     table.period == 0 ? "" : fmt::format("%{}", table.period), fmt::join(entries, "; "));
}

std::optional<std::int64_t> constant_of(const laws::LawPtr& law) {
  const auto* formula = law ? std::get_if<laws::Formula>(&law->simplest()) : nullptr;
  return formula != nullptr && formula->term == nullptr ? std::optional(formula->offset) : std::nullopt;
}

class LawPrinter {
 public:
  explicit LawPrinter(const laws::Recordings& recordings) : recordings_(recordings) {}

  std::string text(const std::vector<laws::Block>& blocks, const std::string& indent) const {
    std::string lines;
    for (const laws::Block& block : blocks) {
      if (block.is_loop()) {
        lines += fmt::format("{}repeat {}\n", indent, law_text(block.count, false));
        lines += block.count ? text(block.body, indent + "  ") : indent + "  " + site(block) + " ...\n";
        continue;
      }
      lines += indent + site(block) + '\n';
      if (constant_of(block.count) != 1)
        lines += fmt::format("{}    calls: {}\n", indent, law_text(block.count, false));
      for (const std::string& argument : block.count ? arguments(block) : std::vector<std::string>())
        lines += fmt::format("{}    {}\n", indent, argument);
    }
    return lines;
  }

 private:
  std::string site(const laws::Block& block) const {
    const laws::Statement& statement = recordings_[block.statement];
    const std::string place = phrase_place(recordings_.tables().sites[statement.site]);
    return printable(fmt::format("{}{}{}", name_of(statement.function), place.empty() ? "" : "  ", place));
  }

  // Those that a reader would look for, unless they are the usual constant.
  static std::vector<std::string> arguments(const laws::Block& block) {
    static const std::map<Field, std::string_view> names{{Field::root, "root"},     {Field::destination, "dest"},
                                                         {Field::source, "source"}, {Field::members, "members"},
                                                         {Field::agreed, "agreed"}, {Field::tag, "tag"},
                                                         {Field::count, "count"},   {Field::type_size, "type size"},
                                                         {Field::counts, "counts"}, {Field::peers, "neighbours"}};
    std::vector<std::string> lines;
    for (std::size_t number = 0; number < laws::slots().size(); ++number) {
      const laws::Slot& slot = laws::slots()[number];
      const auto& [value, length, last_seen] = block.arguments[number];
      const bool has_data = constant_of(block.arguments[slot_of(Field::type, slot.half)].value) != 0;
      const bool is_plain = slot.is_list ? constant_of(length) == 0
                                         : constant_of(value) == raw(Rank::none) ||
                                               (slot.field == Field::type_size && constant_of(value));
      if (!names.contains(slot.field) || (slot.needs_data() && !has_data) || is_plain) continue;
      constexpr std::array halves{"", "send ", "receive "};
      lines.push_back(fmt::format("{}{}: {}{}", halves.at(index(slot.half)), names.at(slot.field),
                                  slot.is_list ? law_text(length, false) + " entries, " : "",
                                  slot.field == Field::tag && constant_of(value) == raw(Tag::any)
                                      ? "any"
                                      : law_text(value, slot.domain == laws::Domain::rank)));
    }
    return lines;
  }

  const laws::Recordings& recordings_;
};

}  // namespace

std::string laws_text(const Extrapolation& extrapolation) {
  return LawPrinter(extrapolation.recordings()).text(extrapolation.outline(), "");
}

}  // namespace mpirewind
