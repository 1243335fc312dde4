#include "replay/search/search_yield.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

auto rank_of_route(const Route& route) {
  const auto first = std::find_if_not(route.choices.begin(), route.choices.end(), is_relaxation);
  const auto answers = std::count_if(first, route.choices.end(), [](const Choice& one) { return !is_relaxation(one); });
  const Position earliness = first == route.choices.end() ? 0 : ~first->event.position;
  return std::tuple(route.fidelity, answers, earliness, route.choices.size());
}

void keep_best(std::map<std::uint64_t, Route>& kept, const std::map<std::uint64_t, Route>& more) {
  for (const auto& [key, route] : more) {
    const auto [entry, added] = kept.try_emplace(key, route);
    if (!added && is_better(route, entry->second)) entry->second = route;
  }
}

struct YieldWriter {
  template <typename Value>
  void put(const Value& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);  // NOLINT(*-reinterpret-cast): plain values
  }

  void put_routes(const std::map<std::uint64_t, Route>& routes) {
    put(routes.size());
    for (const auto& [key, route] : routes) {
      put(key);
      put(route.fidelity);
      put(route.choices.size());
      for (const Choice& choice : route.choices) put(choice);
    }
  }

  std::string bytes;
};

struct YieldReader {
  template <typename Value>
  Value get() {
    Value value{};
    ensure(rest.size() >= sizeof value, "a search process sends its whole result");
    std::memcpy(&value, rest.data(), sizeof value);
    rest.remove_prefix(sizeof value);
    return value;
  }

  std::map<std::uint64_t, Route> get_routes() {
    std::map<std::uint64_t, Route> routes;
    for (auto count = get<std::size_t>(); count > 0; --count) {
      Route& route = routes[get<std::uint64_t>()];
      route.fidelity = get<Fidelity>();
      route.choices.resize(get<std::size_t>());
      for (Choice& choice : route.choices) choice = get<Choice>();
    }
    return routes;
  }

  std::string_view rest;
};

}  // namespace

bool is_better(const Route& one, const Route& other) { return rank_of_route(one) < rank_of_route(other); }

void SearchYield::add_routes_of(const SearchYield& other) {
  keep_best(failures, other.failures);
  keep_best(leads, other.leads);
  keep_best(variations, other.variations);
}

std::string pack(const std::vector<SearchYield>& yields) {
  YieldWriter writer;
  for (const SearchYield& yield : yields) {
    writer.put_routes(yield.failures);
    writer.put_routes(yield.leads);
    writer.put_routes(yield.variations);
    for (const std::uint64_t count : {yield.lead_count, yield.schedules, yield.steps}) writer.put(count);
    writer.put(yield.exhaustive);
  }
  return std::move(writer.bytes);
}

std::vector<SearchYield> unpack_yields(std::string_view packed) {
  std::vector<SearchYield> yields;
  for (YieldReader reader{packed}; !reader.rest.empty();) {
    yields.push_back({reader.get_routes(), reader.get_routes(), reader.get_routes(), reader.get<std::uint64_t>(),
                      reader.get<std::uint64_t>(), reader.get<std::uint64_t>(), reader.get<bool>()});
  }
  return yields;
}

}  // namespace mpirewind
