#include "sim/program/extrapolation/terms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace mpirewind::laws {
namespace {

using Int = std::int64_t;

constexpr std::string_view axis_letters = "xyz";
constexpr std::string_view counter_letters = "ijkl";

Int product_of(Int one, Int other) {
  Int product = 0;
  return one == undefined || other == undefined || __builtin_mul_overflow(one, other, &product) ? undefined : product;
}
Int power_of_two(Int exponent) { return exponent < 0 || exponent > 40 ? undefined : Int{1} << exponent; }
Int highest_bit(Int value) { return static_cast<Int>(std::bit_floor(static_cast<std::uint64_t>(value))); }
Int rank_within(Int rank, Int size) { return rank >= 0 && rank < size ? rank : nobody; }
Int rank_around(Int rank, Int size) { return (rank % size + size) % size; }

// Each of these makes a term that is undefined without the variables that it names.
Term::Value of_size(Int (*value)(Int n)) {
  return [=](const Situation&, Member member) { return value(member.size); };
}
Term::Value of_rank(const std::function<Int(Int r, Int n)>& value) {
  return [=](const Situation&, Member member) { return member.rank < 0 ? undefined : value(member.rank, member.size); };
}

// A counter, or something that follows it.
struct Stride {
  std::string name;
  int cost = 0;
  Int (*value)(const Counter&) = nullptr;
  std::size_t loop = 0;

  Int operator()(const Situation& situation) const {
    const Counter& counter = situation.counters[loop];
    return counter.count == 0 ? undefined : value(counter);
  }
};

Term::Value of_stride(const Stride& stride, const std::function<Int(Int r, Int n, Int d)>& value) {
  return [=](const Situation& situation, Member member) {
    const Int distance = stride(situation);
    return member.rank < 0 || distance == undefined ? undefined : value(member.rank, member.size, distance);
  };
}

// Of the two innermost loops.
std::vector<Stride> counting_strides() {
  std::vector<Stride> strides;
  for (const std::size_t loop : {0, 1}) {
    const std::string name(1, counter_letters[loop]);
    strides.push_back({name, 1, [](const Counter& counter) { return counter.at; }, loop});
    strides.push_back({"(" + name + "+1)", 2, [](const Counter& counter) { return counter.at + 1; }, loop});
  }
  return strides;
}

std::vector<Stride> doubling_strides() {
  std::vector<Stride> strides;
  for (const std::size_t loop : {0, 1}) {
    const std::string name(1, counter_letters[loop]);
    strides.push_back({"2^" + name, 2, [](const Counter& counter) { return power_of_two(counter.at); }, loop});
    strides.push_back({"2^(last-" + name + ")", 3,
                       [](const Counter& counter) { return power_of_two(counter.count - 1 - counter.at); }, loop});
  }
  return strides;
}

int cost_of(const Grid& grid) {
  return grid.shape() == Grid::Shape::line ? 0 : grid.shape() == Grid::Shape::fixed ? 5 : 3;
}

// Those along an axis come first.
std::vector<Triple> offsets_of(const Grid& grid) {
  std::vector<Triple> offsets;
  for (std::size_t axis = 0; axis < grid.axes(); ++axis) {
    for (const Int step : {-1, 1}) offsets.emplace_back()[axis] = step;
  }
  if (grid.axes() == 1) offsets.insert(offsets.end(), {{-2, 0, 0}, {2, 0, 0}});
  for (Int code = 0; code < 27; ++code) {
    const Triple offset{code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1};
    if (grid.axes() > 1 && std::ranges::count(offset, 0) < 2 && (grid.axes() == 3 || offset[2] == 0))
      offsets.push_back(offset);
  }
  return offsets;
}

std::string axes_named(unsigned axes) {
  std::string letters;
  for (std::size_t axis = 0; axis < axis_letters.size(); ++axis) {
    if ((axes >> axis & 1U) != 0) letters += axis_letters[axis];
  }
  return letters;
}

Terms neighbours_on(const Grid& grid, Edges edges) {
  constexpr std::array names{"open", "periodic", "periodic_other"};
  Terms terms;
  for (const Triple& offset : offsets_of(grid)) {
    const Int distance = std::abs(offset[0]) + std::abs(offset[1]) + std::abs(offset[2]);
    terms.push_back(
        {fmt::format("{}.{}({:+})", grid.name(), names.at(index(edges)),
                     fmt::join(offset.begin(), offset.begin() + grid.axes(), ",")),
         cost_of(grid) + (distance > 1 ? 3 : 2),
         [&grid, offset, edges](const Situation&, Member member) { return grid.neighbour(member, offset, edges); },
         &grid});
  }
  return terms;
}

// Of a tree that is laid out as a heap.
Terms relatives_in_heap(Int children) {
  const int cost = children == 2 ? 4 : 5;
  Terms terms{{fmt::format("(r-1)/{}", children), cost,
               of_rank([=](Int r, Int) { return r == 0 ? nobody : (r - 1) / children; })}};
  for (Int child = 1; child <= children; ++child) {
    terms.push_back({fmt::format("{}*r+{}", children, child), cost,
                     of_rank([=](Int r, Int n) { return rank_within(children * r + child, n); })});
  }
  return terms;
}

void add_partners(Terms& terms) {
  terms.push_back({"r xor 1", 3, of_rank([](Int r, Int n) { return rank_within(r ^ 1, n); })});
  terms.push_back({"n-1-r", 4, of_rank([](Int r, Int n) { return n - 1 - r; })});
  terms.push_back({"r-lowest_bit(r)", 4, of_rank([](Int r, Int) { return r == 0 ? nobody : r & (r - 1); })});
  terms.push_back({"r-highest_bit(r)", 4, of_rank([](Int r, Int) { return r == 0 ? nobody : r - highest_bit(r); })});
  for (const Int sign : {1, -1}) {
    const char symbol = sign > 0 ? '+' : '-';
    for (const Int odd : {0, 1}) {
      const std::string half = fmt::format("r{}{}/2", symbol, odd == 0 ? "n" : "(n+1)");
      terms.push_back({half, 4, of_rank([=](Int r, Int n) { return rank_within(r + sign * ((n + odd) / 2), n); })});
      terms.push_back(
          {"(" + half + ")%n", 4, of_rank([=](Int r, Int n) { return rank_around(r + sign * ((n + odd) / 2), n); })});
    }
    terms.push_back({fmt::format("r{}highest_bit(n)", symbol), 5,
                     of_rank([=](Int r, Int n) { return rank_within(r + sign * highest_bit(n), n); })});
    for (const Int step : {3, 4})
      terms.push_back({fmt::format("(r{}{})%n", symbol, step), 4,
                       of_rank([=](Int r, Int n) { return rank_around(r + sign * step, n); })});
  }
}

void add_partners_by_round(Terms& terms) {
  const auto add = [&](const Stride& stride, std::string_view form, int cost, Int (*value)(Int, Int, Int)) {
    terms.push_back({fmt::format(fmt::runtime(form), stride.name), stride.cost + cost, of_stride(stride, value)});
  };
  for (const std::vector<Stride>& strides : {counting_strides(), doubling_strides()}) {
    for (const Stride& stride : strides) {
      add(stride, "r xor {}", 2, [](Int r, Int n, Int d) { return rank_within(r ^ d, n); });
      add(stride, "r+{}", 2, [](Int r, Int n, Int d) { return rank_within(r + d, n); });
      add(stride, "r-{}", 2, [](Int r, Int n, Int d) { return rank_within(r - d, n); });
      add(stride, "(r+{})%n", 2, [](Int r, Int n, Int d) { return rank_around(r + d, n); });
      add(stride, "(r-{})%n", 2, [](Int r, Int n, Int d) { return rank_around(r - d, n); });
    }
  }
  for (const Stride& stride : counting_strides()) {
    terms.push_back({stride.name + "%n", stride.cost + 2, [=](const Situation& at, Member member) {
                       return stride(at) == undefined ? undefined : stride(at) % member.size;
                     }});
    add(stride, "({}-r)%n", 3, [](Int r, Int n, Int d) { return rank_around(d - r, n); });
    add(stride, "other_rank({})", 2, [](Int r, Int n, Int d) { return rank_within(d < r ? d : d + 1, n); });
    add(stride, "n/2+{}", 3, [](Int, Int n, Int d) { return n / 2 + d; });
    add(stride, "(n+1)/2+{}", 3, [](Int, Int n, Int d) { return (n + 1) / 2 + d; });
  }
}

// The members of a rank's group, by the innermost counter.
void add_members(const std::deque<Grid>& grids, const std::vector<Int>& group_sizes, Terms& terms) {
  const Stride nth = counting_strides().front();
  for (const Int size : group_sizes) {
    terms.push_back(
        {fmt::format("r/{0}*{0}+i", size), 5, of_stride(nth, [=](Int r, Int, Int i) { return r / size * size + i; })});
    terms.push_back(
        {fmt::format("r%{0}+{0}*i", size), 5, of_stride(nth, [=](Int r, Int, Int i) { return r % size + size * i; })});
  }
  for (const Grid& grid : grids) {
    for (unsigned axes = 1; axes + 1 < 1U << grid.axes(); ++axes) {
      const std::string name = fmt::format("{}.along_{}", grid.name(), axes_named(axes));
      terms.push_back({name + "(i)", cost_of(grid) + 2,
                       of_stride(nth,
                                 [&grid, axes](Int r, Int n, Int i) {
                                   return grid.nth_in_slice({r, n}, axes, i);
                                 }),
                       &grid});
      terms.push_back({name + "(0)", cost_of(grid) + 2, of_rank([&grid, axes](Int r, Int n) {
                         return grid.nth_in_slice({r, n}, axes, 0);
                       }),
                       &grid});
    }
    if (grid.shape() != Grid::Shape::regular || grid.axes() != 2) continue;
    terms.push_back({"square.transposed", cost_of(grid) + 2, of_rank([&grid](Int r, Int n) {
                       const Int side = grid.extent({r, n}, 0);
                       return side == undefined ? undefined : r % side * side + r / side;
                     })});
  }
}

Terms plain_variables() {
  Terms terms{{"n", 1, of_size([](Int n) { return n; })},
              {"r", 1, of_rank([](Int r, Int) { return r; })},
              {"s", 1, [](const Situation& at, Member) { return at.problem > 0 ? at.problem : undefined; }},
              {"open_requests", 1, [](const Situation& at, Member) { return at.open < 0 ? undefined : at.open; }}};
  for (std::size_t loop = 0; loop < counter_letters.size(); ++loop) {
    const Stride stride{{counter_letters[loop]}, 1, [](const Counter& counter) { return counter.at; }, loop};
    terms.push_back({stride.name, 1, [=](const Situation& at, Member) { return stride(at); }});
  }
  const auto multiply = [&](std::size_t one, std::size_t other) {
    const Term::Value left = terms[one].value;
    const Term::Value right = terms[other].value;
    terms.push_back(
        {terms[one].name + "*" + terms[other].name, one == other ? 2 : 4,
         [=](const Situation& at, Member member) { return product_of(left(at, member), right(at, member)); }});
  };
  for (const auto& [one, other] : {std::pair(0, 0), {2, 2}, {0, 2}, {1, 2}, {0, 1}, {0, 4}, {0, 5}, {2, 4}})
    multiply(one, other);
  return terms;
}

Term::Value of_problem(const std::function<Int(Int s, const Situation&, Member)>& value) {
  return [=](const Situation& at, Member member) { return at.problem > 0 ? value(at.problem, at, member) : undefined; };
}

void add_powers_of_problem(Terms& terms) {
  for (const Int halo : {0, 1, 2, 4, -1, -2}) {
    const std::string side = halo == 0 ? "s" : fmt::format("(s{:+})", halo);
    const int cost = halo == 0 ? 2 : 5;
    terms.push_back({side + "^3", cost, of_problem([=](Int s, const Situation&, Member) {
                       return product_of(product_of(s + halo, s + halo), s + halo);
                     })});
    if (halo == 0) continue;
    terms.push_back({side + "^2", cost,
                     of_problem([=](Int s, const Situation&, Member) { return product_of(s + halo, s + halo); })});
    terms.push_back(
        {"s*" + side, cost, of_problem([=](Int s, const Situation&, Member) { return product_of(s, s + halo); })});
  }
  terms.push_back({"s*(n-1)", 5,
                   of_problem([](Int s, const Situation&, Member member) { return product_of(s, member.size - 1); })});
  terms.push_back({"s*(r+1)", 5, of_problem([](Int s, const Situation&, Member member) {
                     return member.rank < 0 ? undefined : product_of(s, member.rank + 1);
                   })});
  for (const Stride& stride : doubling_strides()) {
    terms.push_back({"s*" + stride.name, stride.cost + 2,
                     of_problem([=](Int s, const Situation& at, Member) { return product_of(s, stride(at)); })});
  }
}

void add_counts_of_ranks(const std::deque<Grid>& grids, const std::vector<Int>& group_sizes, Terms& terms) {
  for (const Stride& stride : doubling_strides())
    terms.push_back({stride.name, stride.cost, [=](const Situation& at, Member) { return stride(at); }});
  terms.push_back({"n-1-r", 3, of_rank([](Int r, Int n) { return n - 1 - r; })});
  terms.push_back({"n/2", 3, of_size([](Int n) { return n / 2; })});
  terms.push_back({"(n+1)/2", 3, of_size([](Int n) { return (n + 1) / 2; })});
  for (const Int size : group_sizes) {
    terms.push_back({fmt::format("r/{}", size), 4, of_rank([=](Int r, Int) { return r / size; })});
    terms.push_back({fmt::format("r%{}", size), 4, of_rank([=](Int r, Int) { return r % size; })});
    terms.push_back({fmt::format("min({0},n-r/{0}*{0})", size), 5,
                     of_rank([=](Int r, Int n) { return std::min(size, n - r / size * size); })});
    terms.push_back({fmt::format("(n-r%{}+{})/{}", size, size - 1, size), 4,
                     of_rank([=](Int r, Int n) { return (n - r % size + size - 1) / size; })});
    terms.push_back({fmt::format("(n+{})/{}", size - 1, size), 4,
                     [=](const Situation&, Member member) { return (member.size + size - 1) / size; }});
    terms.push_back({fmt::format("children_in_heap({})", size), 5,
                     of_rank([=](Int r, Int n) { return std::clamp<Int>(n - 1 - size * r, 0, size); })});
  }
  for (const Grid& grid : grids) {
    for (std::size_t axis = 0; grid.axes() > 1 && axis < grid.axes(); ++axis) {
      const std::string name = fmt::format("{}.{}", grid.name(), axis_letters[axis]);
      terms.push_back({name + "_extent", cost_of(grid) + 1,
                       [&grid, axis](const Situation&, Member member) { return grid.extent(member, axis); }, &grid});
      terms.push_back({name, cost_of(grid) + 1,
                       [&grid, axis](const Situation&, Member member) { return grid.coordinate(member, axis); },
                       &grid});
      if (grid.axes() < 3) continue;
      terms.push_back({"n/" + name + "_extent", cost_of(grid) + 2,
                       [&grid, axis](const Situation&, Member member) {
                         const Int extent = grid.extent(member, axis);
                         return extent == undefined ? undefined : member.size / extent;
                       },
                       &grid});
    }
  }
}

// How a total is split into parts, of which this is the nth.
struct Split {
  std::string_view name;
  Int (*share)(Int total, Int parts, Int nth);
  bool is_even = false;
};

constexpr std::array<Split, 5> splits{{
    {"floor", [](Int total, Int parts, Int) { return total / parts; }, true},
    {"ceil", [](Int total, Int parts, Int) { return (total + parts - 1) / parts; }, true},
    {"first_get_more", [](Int total, Int parts, Int nth) { return total / parts + (nth < total % parts ? 1 : 0); }},
    {"last_gets_rest",
     [](Int total, Int parts, Int nth) { return total / parts + (nth + 1 == parts ? total % parts : 0); }},
    {"spread",
     [](Int total, Int parts, Int nth) {
       return total / parts + (nth + 1) * (total % parts) / parts - nth * (total % parts) / parts;
     }},
}};

// The cells of a rank's block along these axes, with a halo. Along an axis that the grid lacks, it has them all.
Term block_of(const Grid& grid, const Split& split, unsigned axes, Int halo) {
  const auto cells = [&grid, &split, axes, halo](Int s, const Situation&, Member member) {
    Int product = 1;
    for (std::size_t axis = 0; axis < axis_letters.size(); ++axis) {
      if ((axes >> axis & 1U) == 0) continue;
      const Int parts = grid.extent(member, axis);
      const Int nth = split.is_even ? 0 : grid.coordinate(member, axis);
      if (parts == undefined || nth == undefined) return undefined;
      product = product_of(product, split.share(s, parts, nth) + halo);
    }
    return product;
  };
  return {fmt::format("{}.block_{}({}(s){})", grid.name(), axes_named(axes), split.name,
                      halo == 0 ? "" : fmt::format("+{}", halo)),
          cost_of(grid) + 2 + std::popcount(axes) + (halo == 0 ? 0 : 2), of_problem(cells), &grid};
}

// With a total that is unknown, a share that has a halo, a whole axis or a power in it gives nearly what the plain
// share of another total does. `for_disguise` is what those cost more.
Terms shares_of_problem(const std::deque<Grid>& grids, int for_disguise) {
  Terms terms;
  for (const Split& split : splits) {
    for (const Grid& grid : grids) {
      for (unsigned axes = 1; grid.shape() != Grid::Shape::fixed && axes < 8; ++axes) {
        const bool is_split = (axes & ((1U << grid.axes()) - 1)) != 0 && (grid.axes() > 1 || axes != 5);
        for (const Int halo : {0, 1, 2, 4}) {
          if (!is_split) continue;
          terms.push_back(block_of(grid, split, axes, halo));
          terms.back().cost += axes >> grid.axes() != 0 || halo != 0 ? for_disguise : 0;
        }
      }
    }
    for (const int power : {2, 3}) {
      terms.push_back({fmt::format("{}(s^{}/n)", split.name, power), 2 + power + for_disguise,
                       of_problem([&split, power](Int s, const Situation&, Member member) {
                         const Int total = product_of(product_of(s, s), power == 3 ? s : 1);
                         const bool is_known = total != undefined && (split.is_even || member.rank >= 0);
                         return is_known ? split.share(total, member.size, member.rank) : undefined;
                       })});
    }
    if (!split.is_even) continue;
    for (const Stride& stride : doubling_strides()) {
      for (const Int more : {1, 2}) {
        terms.push_back({fmt::format("{}(s/{}{})", split.name, stride.name, more == 1 ? "" : "/2"), stride.cost + 2,
                         of_problem([&split, stride, more](Int s, const Situation& at, Member) {
                           return stride(at) == undefined ? undefined : split.share(s, more * stride(at), 0);
                         })});
      }
      terms.push_back({fmt::format("{}(s/n)*{}", split.name, stride.name), stride.cost + 3,
                       of_problem([&split, stride](Int s, const Situation& at, Member member) {
                         return product_of(split.share(s, member.size, 0), stride(at));
                       })});
    }
  }
  return terms;
}

void add_conditions_on_rank(const std::deque<Grid>& grids, const std::vector<Int>& group_sizes, Terms& terms) {
  const auto add = [&](std::string name, int cost, const std::function<bool(Int r, Int n)>& holds) {
    terms.push_back({std::move(name), cost, of_rank([=](Int r, Int n) { return Int{holds(r, n)}; })});
  };
  for (Int rank = 0; rank < 4; ++rank) {
    const int cost = rank == 0 ? 0 : 3;
    add(fmt::format("r=={}", rank), cost + 1, [=](Int r, Int) { return r == rank; });
    add(fmt::format("r==n-{}", rank + 1), cost + 2, [=](Int r, Int n) { return r == n - 1 - rank; });
    if (rank > 0) add(fmt::format("r<={}", rank), 4, [=](Int r, Int) { return r <= rank; });
  }
  add("r<n/2", 3, [](Int r, Int n) { return r < n / 2; });
  add("r<(n+1)/2", 3, [](Int r, Int n) { return r < (n + 1) / 2; });
  add("r==n/2", 4, [](Int r, Int n) { return r == n / 2; });
  add("r<n-highest_bit(n)", 5, [](Int r, Int n) { return r < n - highest_bit(n); });
  for (const Int size : group_sizes) {
    for (Int rest = 0; rest < std::min<Int>(size, 4); ++rest)
      add(fmt::format("r%{}=={}", size, rest), size == 2 ? 2 : 4, [=](Int r, Int) { return r % size == rest; });
  }
  for (const Grid& grid : grids) {
    for (unsigned axes = 1; grid.axes() > 1 && axes < 1U << grid.axes(); ++axes) {
      terms.push_back({fmt::format("{}.even_{}", grid.name(), axes_named(axes)), cost_of(grid) + 2,
                       of_rank([&grid, axes](Int r, Int n) {
                         if (grid.extents(n) == nullptr) return undefined;
                         Int sum = 1;
                         for (std::size_t axis = 0; axis < grid.axes(); ++axis)
                           sum += (axes >> axis & 1U) * grid.coordinate({r, n}, axis);
                         return sum % 2;
                       }),
                       &grid});
    }
  }
}

void add_conditions_on_round(Terms& terms) {
  const auto add = [&](const Stride& stride, std::string_view form, int cost, const auto& holds) {
    terms.push_back({fmt::format(fmt::runtime(form), stride.name), stride.cost + cost,
                     of_stride(stride, [=](Int r, Int n, Int d) { return Int{holds(r, n, d)}; })});
  };
  for (const Stride& stride : counting_strides()) {
    add(stride, "r=={}", 1, [](Int r, Int, Int d) { return r == d; });
    add(stride, "r<{}", 2, [](Int r, Int, Int d) { return r < d; });
    add(stride, "r=={}%n", 2, [](Int r, Int n, Int d) { return r == d % n; });
  }
  for (const Stride& stride : doubling_strides()) {
    add(stride, "r&{}", 2, [](Int r, Int, Int d) { return (r & d) != 0; });
    add(stride, "r%(2*{0})=={0}", 3, [](Int r, Int, Int d) { return r % (2 * d) == d; });
    add(stride, "r%(2*{0})==0 and r+{0}<n", 3, [](Int r, Int n, Int d) { return r % (2 * d) == 0 && r + d < n; });
    add(stride, "{0}<=r<2*{0}", 3, [](Int r, Int, Int d) { return r >= d && r < 2 * d; });
    add(stride, "r<{0} and r+{0}<n", 3, [](Int r, Int n, Int d) { return r < d && r + d < n; });
  }
  for (const std::size_t loop : {0, 1}) {
    for (const Stride& stride :
         {Stride{"==0", 2, [](const Counter& one) { return Int{one.at == 0}; }, loop},
          Stride{"==last", 2, [](const Counter& one) { return Int{one.at + 1 == one.count}; }, loop}})
      terms.push_back(
          {counter_letters[loop] + stride.name, stride.cost, [=](const Situation& at, Member) { return stride(at); }});
  }
}

void add_conditions_on_call(Terms& terms) {
  const auto add = [&](const char* name, bool (*holds)(Int r, Int peer)) {
    terms.push_back({name, 1, [=](const Situation& at, Member member) {
                       return member.rank < 0 || at.peer == -1 ? undefined : Int{holds(member.rank, at.peer)};
                     }});
  };
  add("r==peer", [](Int r, Int peer) { return r == peer; });
  add("r<peer", [](Int r, Int peer) { return r < peer; });
  add("peer==null", [](Int, Int peer) { return peer == nobody; });
  terms.push_back(
      {"open_requests>0", 2, [](const Situation& at, Member) { return at.open < 0 ? undefined : Int{at.open > 0}; }});
}

Term existence_of(const Term& rank) {
  return {"exists(" + rank.name + ")", rank.cost,
          [value = rank.value](const Situation& at, Member member) {
            const Int found = value(at, member);
            return found == undefined ? undefined : Int{found != nobody};
          },
          rank.grid};
}

// Gives each term that reads a rank or a size its like in other scopes, and puts the cheapest first.
void finish_terms(Terms& terms, std::initializer_list<Scope> other_scopes) {
  Situation sample{.problem = 64, .peer = 1, .open = 1};
  sample.counters.fill({1, 3});
  for (std::size_t nth = 0, count = terms.size(); nth < count; ++nth) {
    const auto varies = [&](Member one, Member other) {
      for (Int rank = 0; rank < one.size; ++rank) {
        if (terms[nth].value(sample, {rank, one.size}) != terms[nth].value(sample, other)) return true;
      }
      return false;
    };
    const bool reads_rank = varies({0, 64}, {-1, 64}) || varies({0, 36}, {-1, 36});
    if (!reads_rank && !varies({0, 1}, {0, 64}) && !varies({0, 1}, {0, 36})) continue;
    for (const Scope scope : other_scopes) {
      if (scope == Scope::peer && !reads_rank) continue;
      Term like = terms[nth];
      like.scope = scope;
      like.cost += scope == Scope::peer ? 1 : 0;
      terms.push_back(std::move(like));
    }
  }
  std::ranges::stable_sort(terms, {}, &Term::cost);
}

}  // namespace

std::int64_t tree_depth(std::int64_t ranks) { return std::bit_width(static_cast<std::uint64_t>(ranks - 1)); }

Vocabulary::Vocabulary(std::span<const std::int64_t> recorded_counts, bool sizes_differ)
    : ranks_grow(recorded_counts.front() != recorded_counts.back()),
      problem_grows(sizes_differ),
      grids(usual_grids(recorded_counts)),
      variables(plain_variables()),
      shares(shares_of_problem(grids, 0)),
      fixed_shares(shares_of_problem(grids, 4)) {
  // A group that could hold all other ranks of every recording shows no sign of being one.
  std::vector<Int> group_sizes{2, 3, 4, 8};
  std::erase_if(group_sizes, [&](Int size) { return size > 2 && size + 1 >= recorded_counts.back(); });
  for (const Grid& grid : grids) {
    for (const Edges edges : {Edges::open, Edges::periodic, Edges::periodic_to_others})
      neighbourhoods.push_back(neighbours_on(grid, edges));
  }
  for (const Int children : group_sizes) neighbourhoods.push_back(relatives_in_heap(children));
  for (const Terms& neighbours : neighbourhoods) ranks.insert(ranks.end(), neighbours.begin(), neighbours.end());
  add_partners(ranks);
  add_partners_by_round(ranks);
  for (const Term& rank : ranks) {
    if (rank.name.find(".periodic(") == std::string::npos) conditions.push_back(existence_of(rank));
  }
  add_members(grids, group_sizes, ranks);

  numbers = variables;
  add_powers_of_problem(numbers);
  add_counts_of_ranks(grids, group_sizes, numbers);
  // A program that was seen only on powers of two may do anything on other counts.
  depths = {{"ceil(log2(n))", 3, of_size(tree_depth)},
            {"log2(n)", 3, of_size([](Int n) { return n == highest_bit(n) ? tree_depth(n) : undefined; })},
            {"floor(log2(n))", 8, of_size([](Int n) { return tree_depth(n + 1) - 1; })}};

  add_conditions_on_rank(grids, group_sizes, conditions);
  add_conditions_on_round(conditions);
  add_conditions_on_call(conditions);

  finish_terms(ranks, {});
  for (Terms* terms : {&variables, &numbers, &depths, &shares, &fixed_shares, &conditions})
    finish_terms(*terms, {Scope::world, Scope::peer});
}

}  // namespace mpirewind::laws
