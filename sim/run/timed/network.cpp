#include "sim/run/timed/network.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

using OpenSmpi = decltype(&mpirewind_open_smpi);

OpenSmpi find_smpi_entry() {
  const std::filesystem::path module =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/libmpirewind_smpi.so";
  void* handle = dlopen(module.lexically_normal().c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = handle != nullptr ? dlsym(handle, "mpirewind_open_smpi") : nullptr;
  if (entry != nullptr) return reinterpret_cast<OpenSmpi>(entry);
  const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps the message for each thread
  throw InputError(fmt::format("cannot load SimGrid, which a replay needs: {}{}", cause,
                               cause.find("failed to map") != std::string::npos ? ", as when out of memory" : ""));
}

OpenSmpi smpi_entry() {
  static const OpenSmpi entry = find_smpi_entry();
  return entry;
}

}  // namespace

void load_smpi() { smpi_entry(); }

Network& open_network(const NetworkPlan& plan) { return *smpi_entry()(plan); }

}  // namespace mpirewind
