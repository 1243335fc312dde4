#include "traces/recorder/stacks/frame_rules.hpp"

#include <algorithm>
#include <bit>
#include <vector>

namespace mpirewind::recorder {
namespace {

// The encodings that linkers choose: four signed bytes, counted from the field itself or from the index.
constexpr std::uint8_t relative_to_field = 0x1b;
constexpr std::uint8_t relative_to_index = 0x3b;

// One entry of .eh_frame. Past its end it reads as zeros.
class FrameEntry {
 public:
  FrameEntry(Word address, Memory& memory) : start_(address + sizeof(std::uint32_t)) {
    constexpr std::uint32_t size_max = 1 << 20;
    bytes_ = memory.bytes(start_, std::min(memory.at<std::uint32_t>(address), size_max));
  }

  bool done() const { return at_ >= bytes_.size(); }
  Word address() const { return start_ + at_; }
  void skip(std::uint64_t size) { at_ += std::min<std::uint64_t>(size, bytes_.size()); }
  void go_to(Word address) { at_ = std::max<std::size_t>(at_, address - start_); }

  template <typename Plain = std::uint8_t>
  Plain take() {
    Plain value{};
    if (!done() && bytes_.size() - at_ >= sizeof value) std::memcpy(&value, &bytes_[at_], sizeof value);
    skip(sizeof value);
    return value;
  }
  std::uint64_t number() { return leb128().first; }
  std::int64_t signed_number() {
    const auto [value, bits] = leb128();
    return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
  }

 private:
  std::pair<std::uint64_t, unsigned> leb128() {
    std::uint64_t value = 0;
    unsigned bits = 0;
    for (std::uint8_t byte = 0x80; byte >= 0x80 && bits < 63; bits += 7) {
      byte = take();
      value |= std::uint64_t{byte & 0x7fU} << bits;
    }
    return {value, bits};
  }

  Word start_;
  std::string bytes_;
  std::size_t at_ = 0;
};

// DW_CFA_*. The last three have an operand in their low six bits.
enum class FrameOp : std::uint8_t {
  nop = 0,
  advance_loc1 = 2,
  advance_loc2,
  advance_loc4,
  offset_extended,
  restore_extended,
  undefined,
  same_value,
  in_register,
  remember_state,
  restore_state,
  def_cfa,
  def_cfa_register,
  def_cfa_offset,
  def_cfa_expression,
  expression,
  offset_extended_sf,
  negate_ra_state = 0x2d,
  gnu_args_size,
  advance_loc = 0x40,
  offset = 0x80,
  restore = 0xc0,
};

class RuleReader {
 public:
  explicit RuleReader(Word instruction) : instruction_(instruction) {
    for (std::size_t number = 0; number < rules_.callers.size(); ++number) rules_.callers[number].base = number;
    rules_.callers[stack_pointer].base = ValueRule::canonical_frame_address;
  }

  std::optional<FrameRules> read(Word description, Memory& memory) {
    FrameEntry own(description, memory);
    const Word link = own.address();
    FrameEntry common(link - own.take<std::uint32_t>(), memory);
    const Word field = own.address();
    location_ = rules_.function = field + own.take<std::int32_t>();
    if (instruction_ - location_ >= own.take<std::uint32_t>() || !read_head(common) || !run(common))
      return std::nullopt;
    initial_ = rules_;
    own.skip(own.number());
    return run(own) ? std::optional(rules_) : std::nullopt;
  }

 private:
  // The encoding of addresses is the last byte of the augmentation's data.
  bool read_head(FrameEntry& common) {
    common.skip(sizeof(std::uint32_t) + 1);
    std::string augmentation;
    while (const char letter = common.take<char>()) augmentation += letter;
    rules_.is_signal_frame = augmentation.ends_with('S');
    code_factor_ = common.number();
    data_factor_ = common.signed_number();
    if (common.number() != link_register || !augmentation.starts_with('z')) return false;
    common.skip(common.number() - 1);
    return common.take() == relative_to_field;
  }

  bool run(FrameEntry& entry) {
    while (!entry.done() && location_ <= instruction_) {
      if (!obey(entry)) return false;
    }
    return true;
  }

  ValueRule& rule_for(std::uint64_t number) {
    return number < rules_.callers.size() ? rules_.callers[number] : ignored_;
  }
  static std::size_t base_of(std::uint64_t number) {
    return number < std::tuple_size_v<Registers> ? number : ValueRule::undefined;
  }
  ValueRule saved_at(std::int64_t factored) const {
    return {ValueRule::canonical_frame_address, factored * data_factor_, true};
  }
  void restore_rule(std::uint64_t number) {
    if (number < rules_.callers.size()) rules_.callers[number] = initial_.callers[number];
  }

  // Realigned frames and those of signals need only DW_OP_bregN, with or without DW_OP_deref.
  static ValueRule read_expression(FrameEntry& entry, bool is_address) {
    constexpr unsigned first_register_op = 0x70;
    constexpr unsigned deref_op = 6;
    const std::uint64_t size = entry.number();
    const Word end = entry.address() + size;
    ValueRule rule{base_of(entry.take() - first_register_op), entry.signed_number(), is_address};
    if (entry.address() + 1 == end && !is_address && entry.take() == deref_op) {
      rule.loads = true;
    } else if (entry.address() != end) {
      rule = {};
    }
    entry.go_to(end);
    return rule;
  }

  bool obey(FrameEntry& entry) {
    const std::uint8_t byte = entry.take();
    const std::uint8_t operand = byte & 0x3fU;
    using enum FrameOp;
    const auto op = static_cast<FrameOp>(byte == operand ? byte : byte - operand);
    const bool names_register = (op >= offset_extended && op <= in_register) || op == def_cfa ||
                                op == def_cfa_register || op == expression || op == offset_extended_sf;
    const std::uint64_t number = names_register ? entry.number() : operand;
    switch (op) {
      case negate_ra_state:  // any signature is removed from every return address
      case nop: break;
      case advance_loc: location_ += operand * code_factor_; break;
      case advance_loc1: location_ += entry.take() * code_factor_; break;
      case advance_loc2: location_ += entry.take<std::uint16_t>() * code_factor_; break;
      case advance_loc4: location_ += entry.take<std::uint32_t>() * code_factor_; break;
      case offset:
      case offset_extended: rule_for(number) = saved_at(static_cast<std::int64_t>(entry.number())); break;
      case offset_extended_sf: rule_for(number) = saved_at(entry.signed_number()); break;
      case restore:
      case restore_extended: restore_rule(number); break;
      case undefined: rule_for(number) = {}; break;
      case same_value: rule_for(number) = {base_of(number)}; break;
      case in_register: rule_for(number) = {base_of(entry.number())}; break;
      case expression: rule_for(number) = read_expression(entry, true); break;
      case def_cfa: rules_.frame_address = {base_of(number), static_cast<std::int64_t>(entry.number())}; break;
      case def_cfa_register: rules_.frame_address = {base_of(number), rules_.frame_address.offset}; break;
      case def_cfa_offset: rules_.frame_address.offset = static_cast<std::int64_t>(entry.number()); break;
      case def_cfa_expression: rules_.frame_address = read_expression(entry, false); break;
      case gnu_args_size: entry.number(); break;
      case remember_state: remembered_.push_back(rules_); break;
      case restore_state:
        if (remembered_.empty()) return false;
        rules_ = remembered_.back();
        remembered_.pop_back();
        break;
      default: return false;
    }
    return true;
  }

  Word instruction_;
  Word location_ = 0;
  std::uint64_t code_factor_ = 1;
  std::int64_t data_factor_ = 1;
  FrameRules rules_;
  FrameRules initial_;
  std::vector<FrameRules> remembered_;
  ValueRule ignored_;
};

}  // namespace

std::optional<FrameRules> frame_rules_at(Word instruction, Word frame_index, Memory& memory) {
  struct IndexHead {
    std::array<std::uint8_t, 4> version_and_encodings;
    std::int32_t entries;
    std::uint32_t rows;
  };
  struct Row {
    std::int32_t function;
    std::int32_t description;
  };
  const auto head = memory.at<IndexHead>(frame_index);
  if (head.version_and_encodings != std::array<std::uint8_t, 4>{1, relative_to_field, 3, relative_to_index})
    return std::nullopt;
  const auto row = [&](std::uint32_t nth) { return memory.at<Row>(frame_index + sizeof head + nth * sizeof(Row)); };
  std::uint32_t found = 0;
  for (std::uint32_t step = std::bit_floor(head.rows); step > 0; step /= 2) {
    if (found + step < head.rows && frame_index + row(found + step).function <= instruction) found += step;
  }
  return RuleReader(instruction).read(frame_index + row(found).description, memory);
}

}  // namespace mpirewind::recorder
