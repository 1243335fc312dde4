// The ways in which programs lay out their ranks in one to three dimensions.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "sim/program/extrapolation/situation.hpp"

namespace mpirewind::laws {

// A number for each axis. Ranks run fastest along the first.
using Triple = std::array<std::int64_t, 3>;

enum class Edges : std::uint8_t {
  open,
  periodic,
  periodic_to_others,  // and a rank is not its own neighbour
};

class Grid {
 public:
  enum class Shape : std::uint8_t {
    line,
    regular,   // a square or a cube
    balanced,  // with extents as close as can be, as MPI_Dims_create of MPICH makes them
    greedy,    // each prime factor, from the largest, goes to the shortest axis, as in Open MPI
    fixed,     // of two axes, of which one has `width` ranks
  };

  // `reversed` puts the longest axis, or the fixed one, last.
  Grid(Shape shape, std::size_t axes, bool reversed = false, std::int64_t width = 0)
      : shape_(shape), axes_(axes), reversed_(reversed), width_(width) {}

  // An extent that all of these rank counts share shows nothing of what depends on it. The grid is then undefined for
  // counts that give it another.
  void hold_extents_shared_by(std::span<const std::int64_t> counts);

  Shape shape() const { return shape_; }
  std::size_t axes() const { return axes_; }
  std::string name() const;
  // Another grid explains all that this one does and more, so this one fits only by coincidence.
  void doubt() { is_doubted_ = true; }
  bool is_doubted() const { return is_doubted_; }

  // Null if the grid is undefined for this many ranks. An axis that it lacks has the extent 1.
  const Triple* extents(std::int64_t ranks) const;
  // These may give `undefined`.
  std::int64_t extent(Member member, std::size_t axis) const;
  std::int64_t coordinate(Member member, std::size_t axis) const;
  std::int64_t neighbour(Member member, const Triple& offset, Edges edges) const;
  // Of the ranks that differ from the member only along the axes whose bits are set.
  std::int64_t nth_in_slice(Member member, unsigned axes, std::int64_t nth) const;

 private:
  std::optional<Triple> lay_out(std::int64_t ranks) const;

  Shape shape_;
  std::size_t axes_;
  bool reversed_;
  std::int64_t width_;
  bool is_doubted_ = false;
  Triple held_{};  // 0 for an extent that may vary
  mutable std::map<std::int64_t, std::optional<Triple>> known_;
  mutable std::int64_t last_ranks_ = -1;
  mutable const Triple* last_ = nullptr;
};

// The simplest first.
std::deque<Grid> usual_grids(std::span<const std::int64_t> recorded_counts);

}  // namespace mpirewind::laws
