// The functions that stand in for the library's. None is exported: redirection.cpp says how calls reach them.
#pragma once

#include <atomic>
#include <span>

#include "traces/recorder/library.hpp"
#include "traces/recorder/loaded_object.hpp"

namespace mpirewind::recorder {

struct Wrapper {
  HashedName name;
  Entry entry;
  std::atomic<Entry>* real;  // what it stands in for; null until a library defines the name
};

std::span<const Wrapper> all_wrappers();

}  // namespace mpirewind::recorder
