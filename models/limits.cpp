#include "models/limits.hpp"

#include <algorithm>

#include "models/built_in.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {

Library with_limits(Library library, const Trace& recording, const WhatIf& what_if) {
  for (const auto& [name, value] : recording.settings) {
    const auto limit = name == "RLIMIT_NOFILE" ? parse_integer(value) : std::nullopt;
    for (const Resource resource : {Resource::descriptors, Resource::launcher_descriptors}) {
      Supply& supply = library.resources[resource];
      if (limit.value_or(0) <= 0 || supply.ceiling) continue;
      supply.ceiling = *limit;
      supply.source = "the recorded `ulimit -n`";
    }
  }
  for (const std::string& limit : what_if.limits) library.resources.impose(limit);
  return library;
}

std::vector<Library> libraries_to_compare(const Library& first, const Trace& recording, const WhatIf& what_if) {
  std::vector<Library> libraries{first};
  for (const std::string_view name : built_in_libraries()) {
    if (name == without_layer(first.name) || name != without_layer(name)) continue;
    Library library = load_library(std::string(name));
    if (library.resources[Resource::communicators].ceiling)
      libraries.push_back(with_limits(std::move(library), recording, what_if));
  }
  return libraries;
}

bool was_recorded_on(const Library& library, const Setup& setup) {
  const bool named =
      setup.what_if.library.value_or(recorded_library_name) != recorded_library_name && !setup.chosen.portable;
  if (library.name != setup.recorded.name) return false;
  // A file of the user's may change any value and keep the name.
  return !named || (!setup.recorded.stands_in && *setup.what_if.library == library.name);
}

std::vector<Ceiling> ceilings_of(std::span<const Library> libraries) {
  std::vector<Ceiling> ceilings;
  for (const Library& library : libraries) {
    for (std::size_t resource = 0; resource < resource_count; ++resource) {
      if (library.resources[as<Resource>(resource)].ceiling) ceilings.push_back({&library, as<Resource>(resource)});
    }
  }
  return ceilings;
}

bool counts_messages(std::span<const Ceiling> ceilings) {
  return std::ranges::any_of(ceilings, [](const Ceiling& ceiling) {
    const Holdings& costs = ceiling.supply().costs;
    return costs[Holding::unexpected_message] > 0 || costs[Holding::unexpected_byte] > 0;
  });
}

}  // namespace mpirewind
