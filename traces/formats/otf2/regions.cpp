#include "traces/formats/otf2/regions.hpp"

#include "traces/text.hpp"

namespace mpirewind::otf2_format {
namespace {

constexpr std::size_t region_frames_max = 8;

// Fortran's names end in underscores, and those of the large-count forms in _c.
std::optional<Function> mpi_function_named(std::string_view name) {
  if (!equals_ignoring_case(name.substr(0, 4), "MPI_")) return std::nullopt;
  name = name.substr(0, name.find_last_not_of('_') + 1);
  if (name.ends_with("_c")) name.remove_suffix(2);
  return find_function(name);
}

template <typename Entry>
Entry entry_or_blank(const std::map<Ref, Entry>& table, Ref ref) {
  const auto found = table.find(ref);
  return found == table.end() ? Entry{} : found->second;
}

}  // namespace

Regions::Regions(const Definitions& definitions, Trace& trace) : definitions_(&definitions), trace_(&trace) {
  for (const auto& [ref, region] : definitions.regions) {
    const std::string& name = definitions.text(region.name);
    functions_[ref] = mpi_function_named(name);
    from_eztrace_ |= name == "EZTrace finalize";
  }
}

Ref Regions::region_of(const Record& record) const {
  return record.context == no_ref ? record.region : entry_or_blank(definitions_->contexts, record.context).region;
}

bool Regions::is_defined(const Record& record) const { return functions_.contains(region_of(record)); }

std::optional<Function> Regions::function_of(const Record& record) const { return functions_.at(region_of(record)); }

// A region's own line is where it begins, which is not the line of any call.
Frame Regions::frame_of(Ref region) const {
  const auto [name, file] = entry_or_blank(definitions_->regions, region);
  return {.function = definitions_->text(name), .file = definitions_->text(file)};
}

SiteId Regions::inside(SiteId outer, const Record& record) {
  const auto [entry, added] = nested_.try_emplace({outer, region_of(record)});
  if (!added) return entry->second;
  Stack stack = trace_->sites[outer];
  const Frame frame = frame_of(region_of(record));
  // EZTrace puts each thread in a region of its own making.
  if (!from_eztrace_ || frame.function != "Working") stack.insert(stack.begin(), frame);
  stack.resize(std::min(stack.size(), region_frames_max));
  return entry->second = trace_->sites.intern(stack);
}

SiteId Regions::site_of(SiteId outer, const Record& record) {
  if (record.context == no_ref) return outer;
  const auto [entry, added] = unwound_.try_emplace(record.context);
  if (!added) return entry->second;
  Stack stack;
  for (Ref ref = entry_or_blank(definitions_->contexts, record.context).caller;
       ref != no_ref && stack.size() < region_frames_max;) {
    const auto [region, source_line, caller] = entry_or_blank(definitions_->contexts, ref);
    Frame& frame = stack.emplace_back(frame_of(region));
    if (const auto [file, line] = entry_or_blank(definitions_->source_lines, source_line); line > 0) {
      frame.file = definitions_->text(file);
      frame.line = line;
    }
    ref = caller;
  }
  return entry->second = trace_->sites.intern(stack);
}

}  // namespace mpirewind::otf2_format
