// Datatypes, with their bounds and type signatures. A signature is a pattern that repeats until it fills the type, so
// every constructor but that of a struct just hands it on.
#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {
namespace {

constexpr std::size_t signature_runs_max = 1024;

bool is_predefined(Word value) {
  if (state->abi.kind == AbiKind::open_mpi) return std::ranges::binary_search(state->predefined_types, value);
  if (state->abi.kind == AbiKind::standard) return value >> 8U == 2;
  constexpr Word first_pair_type = 0x8c000000;  // MPI_FLOAT_INT and four more
  return value >> 24U == 0x4c || value - first_pair_type < 5;
}

LoggedType ask_about_type(Word value, std::string name) {
  LoggedType type{.name = std::move(name)};
  ask<"PMPI_Type_size_x">(value, &type.size);
  ask<"PMPI_Type_get_extent_x">(value, &type.lower_bound, &type.extent);
  ask<"PMPI_Type_get_true_extent_x">(value, &type.true_lower_bound, &type.true_extent);
  return type;
}

TypeInfo& lend(Word value, TypeInfo info) {
  const LoggedType& type = info.description;
  if (info.footprint.empty() && type.size > 0) {
    info.footprint = type.size == type.true_extent ? Footprint(type.true_lower_bound, type.size) : Footprint::unknown();
    // MPI_SHORT_INT has a hole before its int.
    if (info.predefined && type.size < type.true_extent) {
      info.footprint = Footprint(0, type.size - static_cast<std::int64_t>(sizeof(int)));
      info.footprint.add({0, sizeof(int)}, type.true_extent - static_cast<std::int64_t>(sizeof(int)));
    }
  }
  info.committed = true;
  info.number = state->journal.number_of(info.description);
  return state->lent_types[state->lent_types.add(state->free_lent_types, value)] = std::move(info);
}

[[gnu::noinline]] TypeInfo* learn_predefined(Word value) {
  if (value == state->abi.type_null || phase != Phase::recording || !is_predefined(value)) return nullptr;
  std::array<char, 256> name{};
  int length = 0;
  ask<"PMPI_Type_get_name">(value, name.data(), &length);
  LoggedType type = ask_about_type(value, name.data());
  if (type.size > 0) type.signature = {{type.name, static_cast<std::uint64_t>(type.size), 1}};
  return &lend(value, {.description = std::move(type), .predefined = true});
}

// False if the signature is unknown or has grown too long.
bool append_block(std::vector<LoggedRun>& signature, const LoggedType& type, std::int64_t count) {
  if (count <= 0 || type.size <= 0) return true;
  std::uint64_t pattern_size = 0;
  for (const LoggedRun& run : type.signature) pattern_size += run.element_size * run.count;
  if (pattern_size == 0) return false;
  const std::uint64_t repeats =
      static_cast<std::uint64_t>(type.size) / pattern_size * static_cast<std::uint64_t>(count);
  const bool uniform = type.signature.size() == 1;
  for (std::uint64_t turn = 0; turn < (uniform ? 1 : repeats); ++turn) {
    for (LoggedRun run : type.signature) {
      if (uniform) run.count *= repeats;
      if (!signature.empty() && signature.back().element == run.element) {
        signature.back().count += run.count;
      } else {
        signature.push_back(std::move(run));
      }
    }
    if (signature.size() > signature_runs_max) return false;
  }
  return true;
}

std::vector<LoggedRun> struct_signature(const Invocation& call) {
  std::vector<LoggedRun> signature;
  for (std::int64_t block = 0; block < call.count(Role::length); ++block) {
    const std::int64_t count = call.count_at(Role::send_counts, block);
    if (count == 0) continue;
    const TypeInfo* member = find_type_info(call.abi->handle_at(call.pointer(Role::send_types), block));
    if (member == nullptr || !append_block(signature, member->description, count)) return {};
  }
  return signature;
}

void accept_loan(Word value) {
  const TypeInfo* known = find_type_info(value);
  if (value == state->abi.type_null || (known != nullptr && known->predefined)) return;
  lend(value, known != nullptr ? *known : TypeInfo{.description = ask_about_type(value, "a type of the library's")});
}

std::size_t types_in_envelope(const Invocation& call) {
  std::array<std::int64_t, 3> others{};
  std::int64_t types = 0;  // the library fills the low half, or all
  int combiner = 0;
  const Word type = call.handle(Role::type);
  if (call.binding->large) {
    ask<"PMPI_Type_get_envelope_c">(type, others.data(), &others[1], &others[2], &types, &combiner);
  } else {
    ask<"PMPI_Type_get_envelope">(type, others.data(), &others[1], &types, &combiner);
  }
  return types;
}

}  // namespace

TypeInfo* find_type_info(Word value) {
  if (const Handle lent = state->lent_types.find(value); lent != Handle::unknown) return &state->lent_types[lent];
  if (const Handle own = state->types.find(value); own != Handle::unknown) return &state->types[own];
  return learn_predefined(value);
}

// Open MPI numbers its types for Fortran, and before the program has run they are all predefined.
void list_predefined_types() {
  if (state->abi.kind != AbiKind::open_mpi) return;
  constexpr int numbers_max = 256;
  const auto from_fortran = reinterpret_cast<Word (*)(int)>(find_real("PMPI_Type_f2c"));
  for (int number = 0; from_fortran != nullptr && number < numbers_max; ++number) {
    if (const Word type = from_fortran(number)) state->predefined_types.push_back(type);
  }
  std::ranges::sort(state->predefined_types);
}

LoggedTypeId find_type(Invocation& call, Word value) {
  auto& [last_value, last_number] = state->last_predefined_type;
  if (value == last_value) return last_number;
  const TypeInfo* type = find_type_info(value);
  if (type == nullptr && value == state->abi.type_null) return raw(TypeId::null);
  // After MPI_Finalize the library cannot be asked about a type, which is none the less valid.
  if (type == nullptr) return raw(is_predefined(value) ? TypeId::none : TypeId::unknown);
  if (!type->committed) call.logged.fixed.flags |= call_flag::uncommitted;
  if (type->predefined) state->last_predefined_type = {value, type->number};
  return type->number;
}

std::int64_t size_of_predefined(Word value) {
  const TypeInfo* type = find_type_info(value);
  return type != nullptr && type->predefined ? type->description.size : 0;
}

void read_made_type(Invocation& call) {
  const Word value = call.handle_behind(Role::made, Object::datatype);
  TypeInfo info{.description = ask_about_type(value, std::string(name_of(call.binding->function)))};
  if (call.has(Role::send_types)) {
    info.description.signature = struct_signature(call);
  } else if (const TypeInfo* old = find_type_info(call.handle(Role::type))) {
    info.description.signature = old->description.signature;
    info.committed = old->committed && call.binding->function == Function::Type_dup;  // MPI 3.1, 4.1.10
  }
  read_layout(call, info);
  info.number = state->journal.number_of(info.description);
  const Handle made = call.revise().made = state->types.add(call.thread->free.types, value);
  state->types[made] = std::move(info);
}

void read_lent_types(Invocation& call) {
  for (const Role role : {Role::lent_type, Role::second_lent_type}) {
    if (call.has(role)) accept_loan(call.handle_behind(role, Object::datatype));
  }
  if (!call.has(Role::lent_types)) return;
  // The large-count form has a length and an array more.
  const auto* array = reinterpret_cast<const void*>((&call.word(Role::lent_types))[call.binding->large ? 2 : 0]);
  const std::size_t count = types_in_envelope(call);
  for (std::size_t at = 0; at < count; ++at) accept_loan(call.abi->handle_at(array, at));
}

}  // namespace mpirewind::recorder
