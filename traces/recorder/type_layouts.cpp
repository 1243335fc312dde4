// The bytes that a new datatype covers, from the arguments of its constructor (MPI 4.1, sections 5.1.2 to 5.1.7).
#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {
namespace {

constexpr ByAbi<int> c_order{0, 56, 12};
constexpr ByAbi<int> block_distribution{0, 121, 17};
constexpr ByAbi<int> cyclic_distribution{1, 122, 18};
constexpr ByAbi<int> default_block{-1, -49767, 19};

class LayoutReader {
 public:
  LayoutReader(const Invocation& call, std::size_t blocks_max) : call_(call), blocks_max_(blocks_max) {}

  Footprint read() const {
    if (call_.has(Role::send_types)) return listed(false, true);
    const TypeInfo* old = find_type_info(call_.handle(Role::type));
    if (old == nullptr) return Footprint::unknown();
    switch (call_.binding->function) {
      case Function::Type_contiguous: return old->times(count(0));
      case Function::Type_vector: return old->times(count(1)).repeated(count(0), count(2) * old->description.extent);
      case Function::Type_hvector:
      case Function::Type_create_hvector:
        return old->times(count(1)).repeated(count(0), static_cast<std::int64_t>(word(2)));
      case Function::Type_indexed: return listed(false, false);
      case Function::Type_hindexed:
      case Function::Type_create_hindexed: return listed(false, true);
      case Function::Type_create_indexed_block: return listed(true, false);
      case Function::Type_create_hindexed_block: return listed(true, true);
      case Function::Type_create_subarray: return subarray(*old);
      case Function::Type_create_darray: return distributed_array(*old);
      default: return old->footprint;
    }
  }

 private:
  Word word(std::size_t position) const { return (*call_.words)[position]; }
  int integer(std::size_t position) const { return static_cast<int>(word(position)); }
  std::int64_t count(std::size_t position) const {
    return call_.binding->large ? static_cast<std::int64_t>(word(position)) : integer(position);
  }
  template <typename Entry>
  std::int64_t entry(std::size_t position, std::int64_t nth) const {
    return reinterpret_cast<const Entry*>(word(position))[nth];
  }
  std::int64_t count_at(std::size_t position, std::int64_t nth) const {
    return call_.binding->large ? entry<std::int64_t>(position, nth) : entry<int>(position, nth);
  }
  bool is(std::int64_t value, const ByAbi<int>& constant) const { return value == constant[index(call_.abi->kind)]; }

  Footprint listed(bool has_one_length, bool counts_bytes) const {
    Footprint all;
    for (std::int64_t block = 0; block < count(0) && all.known(); ++block) {
      const std::int64_t length = has_one_length ? count(1) : count_at(1, block);
      if (length == 0) continue;
      const TypeInfo* type =
          find_type_info(call_.has(Role::send_types) ? call_.abi->handle_at(call_.pointer(Role::send_types), block)
                                                     : call_.handle(Role::type));
      if (type == nullptr || all.blocks().size() > blocks_max_) return Footprint::unknown();
      all.add(type->times(length), counts_bytes ? entry<std::int64_t>(2, block) : count_at(2, block),
              counts_bytes ? 1 : type->description.extent);
    }
    return all;
  }

  // Has along(inner, axis, stride) lay out each axis, from the one whose elements lie closest.
  Footprint array(const TypeInfo& element, int axes, std::size_t sizes, int order, const auto& along) const {
    Footprint all = element.footprint;
    std::int64_t stride = element.description.extent;
    for (int nth = 0; nth < axes; ++nth) {
      const int axis = is(order, c_order) ? axes - 1 - nth : nth;
      all = along(all, axis, stride);
      if (__builtin_mul_overflow(stride, count_at(sizes, axis), &stride)) return Footprint::unknown();
    }
    return all;
  }

  Footprint subarray(const TypeInfo& element) const {
    return array(element, integer(0), 1, integer(4), [&](const Footprint& inner, int axis, std::int64_t stride) {
      return inner.repeated(count_at(2, axis), stride).shifted(count_at(3, axis), stride);
    });
  }

  // Every distribution is cyclic, with some size of block. Ranks fill the grid by rows.
  Footprint distributed_array(const TypeInfo& element) const {
    return array(element, integer(2), 3, integer(7), [&](const Footprint& inner, int axis, std::int64_t stride) {
      const std::int64_t size = count_at(3, axis);
      const std::int64_t ranks = std::max<std::int64_t>(entry<int>(6, axis), 1);
      std::int64_t coordinate = integer(1);
      for (int later = axis + 1; later < integer(2); ++later)
        coordinate /= std::max<std::int64_t>(entry<int>(6, later), 1);
      const bool is_cyclic = is(entry<int>(4, axis), cyclic_distribution);
      if (!is_cyclic && !is(entry<int>(4, axis), block_distribution)) return inner.repeated(size, stride);
      std::int64_t block = entry<int>(5, axis);
      if (is(block, default_block)) block = is_cyclic ? 1 : (size + ranks - 1) / ranks;
      if (block <= 0) return Footprint::unknown();
      const std::int64_t first = coordinate % ranks * block;
      const std::int64_t whole = first + block > size ? 0 : (size - first - block) / (ranks * block) + 1;
      const std::int64_t rest = first + whole * ranks * block;
      Footprint own = inner.repeated(block, stride).repeated(whole, ranks * block * stride).shifted(first, stride);
      own.add(inner.repeated(size - rest, stride), rest, stride);
      return own;
    });
  }

  const Invocation& call_;
  std::size_t blocks_max_;
};

}  // namespace

// A log has room only for layouts of few blocks. To check buffers, larger ones are kept in memory.
void read_layout(const Invocation& call, TypeInfo& made) {
  const std::size_t logged_max = state->buffers ? 4096 : 64;
  const std::size_t kept_max = state->buffers ? 1 << 20 : logged_max;
  LoggedType& type = made.description;
  made.footprint = type.size == 0 ? Footprint() : LayoutReader(call, kept_max).read();
  const Footprint& found = made.footprint;
  const bool agrees = found.low() == type.true_lower_bound && found.high() - found.low() == type.true_extent;
  if (type.size > 0 && (!agrees || found.blocks().size() > kept_max)) made.footprint = Footprint::unknown();
  if (found.blocks().size() <= logged_max && (!found.is_dense() || type.size != type.true_extent))
    type.layout = found.numbers();
}

}  // namespace mpirewind::recorder
