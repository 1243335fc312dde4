#include "sim/program/extrapolation/law.hpp"

#include <algorithm>

namespace mpirewind::laws {
namespace {

bool add_multiple(std::int64_t& sum, std::int64_t factor, std::int64_t value) {
  return value != undefined && !__builtin_mul_overflow(factor, value, &value) &&
         !__builtin_add_overflow(sum, value, &sum);
}

const Grid* grid_of(const Rule& rule) {
  if (const auto* cases = std::get_if<Cases>(&rule)) return cases->condition->grid;
  const auto* formula = std::get_if<Formula>(&rule);
  return formula != nullptr && formula->term != nullptr ? formula->term->grid : nullptr;
}

bool is_doubted(const Rule& rule) { return grid_of(rule) != nullptr && grid_of(rule)->is_doubted(); }

Prediction follow(const Rule& rule, const Situation& situation) {
  constexpr Prediction nothing{.lack = Lack::out_of_reach};
  if (const auto* formula = std::get_if<Formula>(&rule)) {
    const std::int64_t value = (*formula)(situation);
    return value == undefined ? nothing : Prediction{value};
  }
  if (const auto* cases = std::get_if<Cases>(&rule)) {
    const std::int64_t holds = (*cases->condition)(situation);
    return holds == undefined ? nothing : predict(holds != 0 ? cases->then : cases->otherwise, situation);
  }
  const auto& table = std::get<Table>(rule);
  const auto entry = table.entries.find(table.key_of(situation));
  return entry == table.entries.end() ? nothing : predict(entry->second, situation);
}

}  // namespace

std::int64_t Formula::operator()(const Situation& situation) const {
  if (term == nullptr) return offset;
  std::int64_t sum = offset;
  if (total == 0) {
    if (!add_multiple(sum, factor, (*term)(situation))) return undefined;
  } else {
    Situation fixed = situation;
    fixed.problem = total;
    if (!add_multiple(sum, factor, (*term)(fixed))) return undefined;
  }
  if (other != nullptr && !add_multiple(sum, other_factor, (*other)(situation))) return undefined;
  return sum % divisor != 0 || (sum == nobody && !may_give_nobody) ? undefined : sum / divisor;
}

std::int64_t Table::key_of(const Situation& situation) const {
  const std::int64_t key = loop ? situation.counters[*loop].at : situation.world.rank;
  return period == 0 ? key : key % period;
}

bool Law::heeds(const Rule& rule) const { return !is_doubted(rule) || std::ranges::all_of(rivals, is_doubted); }

const Rule& Law::simplest() const {
  return *std::ranges::find_if(rivals, [this](const Rule& rule) { return heeds(rule); });
}

void add_grid_choices(const LawPtr& law, std::set<GridChoice>& choices) {
  if (!law) return;
  GridChoice grids;
  for (const Rule& rule : law->rivals) grids.insert(grid_of(rule));
  if (std::ranges::all_of(grids, [](const Grid* grid) { return grid != nullptr && grid->axes() > 1; }))
    choices.insert(grids);
  if (const auto* table = std::get_if<Table>(&law->rivals.front())) {
    for (const auto& [key, entry] : table->entries) add_grid_choices(entry, choices);
  }
}

Prediction predict(const LawPtr& law, const Situation& situation) {
  if (!law) return {.lack = Lack::no_law};
  std::optional<std::int64_t> agreed;
  for (const Rule& rule : law->rivals) {
    if (!law->heeds(rule)) continue;
    const Prediction own = follow(rule, situation);
    if (own.lack) return own;
    if (agreed && *agreed != own.value) return {.lack = Lack::rivals};
    agreed = own.value;
  }
  return {agreed.value()};
}

}  // namespace mpirewind::laws
