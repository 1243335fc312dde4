#include "traces/library_objects.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

struct Releaser {
  std::string_view makers;  // how their names begin, in lower case
  std::string_view words;
};

constexpr auto releasers = std::to_array<Releaser>({
    {"h5f", "H5Fclose, once every dataset, group and attribute in the file is closed"},
    {"h5p", "H5Pclose"},
    {"nc_", "nc_close"},
    {"ncmpi_", "ncmpi_close"},
    {"fftw_", "fftw_destroy_plan"},
    {"fftwf_", "fftwf_destroy_plan"},
    {"fftwl_", "fftwl_destroy_plan"},
    {"hypre_", "the Destroy function of each solver and preconditioner that it set up"},
    {"ga_init", "GA_Terminate, if the library frees it at all"},
    {"ga_", "GA_Destroy"},
    {"nga_", "GA_Destroy"},
    {"armci_", "ARMCI_Free"},
    {"blacs_grid", "blacs_gridexit"},
    {"cblacs_grid", "Cblacs_gridexit"},
});

// Each has a function of its name and "Destroy". The longer of two that begin alike comes first.
constexpr auto petsc_classes = std::to_array<std::string_view>(
    {"VecScatter", "Vec", "Mat", "KSP", "PC", "SNES", "TS", "Tao", "DM", "IS", "PetscSF", "PetscViewer"});

}  // namespace

std::string name_of_entry(const Frame& entry) {
  if (!entry.function.empty()) return entry.function;
  return entry.module.empty() ? "a library" : std::filesystem::path(entry.module).filename().string();
}

std::string releaser_for(const Frame& entry) {
  for (const std::string_view name : petsc_classes) {
    if (entry.function.starts_with(name) && entry.module.find("petsc") != std::string::npos)
      return std::string(name) + "Destroy";
  }
  const std::string function = lower_case(entry.function);
  const auto* known =
      std::ranges::find_if(releasers, [&](const Releaser& one) { return function.starts_with(one.makers); });
  return known == releasers.end() ? "the call that its library has for that" : std::string(known->words);
}

bool hands_out_objects(const Frame& entry) {
  const std::string function = lower_case(entry.function);
  const auto begins_it = [&](std::string_view prefix) { return function.starts_with(prefix); };
  return std::ranges::any_of(releasers, begins_it, &Releaser::makers) ||
         entry.module.find("petsc") != std::string::npos ||
         std::ranges::any_of(std::array{"h5", "pnga_", "_gfortran_caf_"}, begins_it);
}

}  // namespace mpirewind
