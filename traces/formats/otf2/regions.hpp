// What the regions of an archive are: MPI functions, or the program's own, which make up the call sites.
#pragma once

#include <unordered_map>

#include "traces/formats/otf2/archive.hpp"
#include "traces/trace.hpp"

namespace mpirewind::otf2_format {

class Regions {
 public:
  Regions(const Definitions& definitions, Trace& trace);

  // These take an enter or leave record.
  bool is_defined(const Record& record) const;
  std::optional<Function> function_of(const Record& record) const;
  // The stack inside a region of the program that is entered from `outer`.
  SiteId inside(SiteId outer, const Record& record);
  // The site of an MPI call that is entered from `outer`.
  SiteId site_of(SiteId outer, const Record& record);

  bool from_eztrace() const { return from_eztrace_; }

 private:
  Ref region_of(const Record& record) const;
  Frame frame_of(Ref region) const;

  const Definitions* definitions_;
  Trace* trace_;
  std::unordered_map<Ref, std::optional<Function>> functions_;
  std::map<std::pair<SiteId, Ref>, SiteId> nested_;
  std::unordered_map<Ref, SiteId> unwound_;
  bool from_eztrace_ = false;
};

}  // namespace mpirewind::otf2_format
