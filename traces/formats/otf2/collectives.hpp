// OTF2 gives the bytes that each member of a collective sent and received in all, and tools count them differently.
// The first member that is read decides the size of one block, and the others follow it, so that no guess of ours can
// look like a mismatch.
#pragma once

#include <map>
#include <vector>

#include "traces/formats/otf2/communicators.hpp"

namespace mpirewind::otf2_format {

class Collectives {
 public:
  // With `counts_every_peer`, a block that goes to each of n members counts n times.
  Collectives(TypeId bytes, bool counts_every_peer) : bytes_(bytes), counts_every_peer_(counts_every_peer) {}

  // Comes before the calls of each process.
  void start_process() { ordinals_.clear(); }
  // Fills in the call, whose function and root are set.
  // False if the size is impossible.
  bool fill(Call& call, const Record& record, const LocalComm& local);

 private:
  using Series = std::pair<Ref, Function>;

  std::uint64_t own_estimate(const Call& call, const Record& record, const LocalComm& local) const;

  TypeId bytes_;
  bool counts_every_peer_;
  std::map<Series, std::vector<std::int64_t>> blocks_;
  std::map<Series, std::size_t> ordinals_;
};

}  // namespace mpirewind::otf2_format
