#include "traces/formats/simgrid/vocabulary.hpp"

#include <algorithm>
#include <array>

#include "traces/text.hpp"

namespace mpirewind::simgrid_format {
namespace {

using enum Function;
using G = Grammar;

// The commonest come first.
// clang-format off
constexpr auto verbs = std::to_array<Verb>({
    {"compute", G::compute}, {"isend", G::message, Isend}, {"irecv", G::message, Irecv}, {"wait", G::one_request, Wait},
    {"send", G::message, Send}, {"recv", G::message, Recv}, {"waitall", G::requests, Waitall}, {"sleep", G::sleep},
    {"location", G::location}, {"test", G::one_request, Test}, {"sendRecv", G::exchange, Sendrecv},
    {"allreduce", G::collective, Allreduce}, {"barrier", G::collective, Barrier}, {"bcast", G::collective, Bcast},
    {"reduce", G::collective, Reduce}, {"scan", G::collective, Scan}, {"exscan", G::collective, Exscan},
    {"gather", G::collective, Gather}, {"gatherv", G::collective, Gatherv}, {"scatter", G::collective, Scatter},
    {"scatterv", G::collective, Scatterv}, {"allgather", G::collective, Allgather},
    {"allgatherv", G::collective, Allgatherv}, {"alltoall", G::collective, Alltoall},
    {"alltoallv", G::collective, Alltoallv}, {"reducescatter", G::collective, Reduce_scatter},
    {"init", G::init, Init}, {"finalize", G::finalize, Finalize},
    {"comm_size", G::world_size}, {"comm_split", G::ignored}, {"comm_dup", G::ignored},

    // SimGrid writes the rest, and cannot read them.
    {"Ssend", G::message, Ssend}, {"ISsend", G::message, Issend}, {"bsend", G::message, Bsend},
    {"ibsend", G::message, Ibsend}, {"Start", G::start}, {"waitAny", G::requests, Waitany},
    {"testall", G::requests, Testall}, {"testany", G::requests, Testany}, {"testsome", G::requests, Testsome},
    {"ibarrier", G::collective, Ibarrier, -779}, {"ibcast", G::collective, Ibcast, -3335},
    {"ireduce", G::collective, Ireduce, -113}, {"iallreduce", G::collective, Iallreduce, -4446},
    {"iscan", G::collective, Iscan, -889}, {"iexscan", G::collective, Iexscan, -889},
    {"igather", G::collective, Igather, -446}, {"igatherv", G::collective, Igatherv, -2224},
    {"iscatter", G::collective, Iscatter, -224}, {"iscatterv", G::collective, Iscatterv, -335},
    {"iallgather", G::collective, Iallgather, -557}, {"iallgatherv", G::collective, Iallgatherv, -668},
    {"ialltoall", G::collective, Ialltoall, -1113}, {"ialltoallv", G::collective, Ialltoallv, -1001},
    {"ireducescatter", G::collective, Ireduce_scatter, -890},
    {"iteration_in", G::ignored}, {"iteration_out", G::ignored}, {"migrate", G::ignored},
    {"Startall", G::opaque}, {"IO", G::opaque}, {"Get", G::opaque}, {"Rget", G::opaque}, {"Put", G::opaque},
    {"Rput", G::opaque}, {"Accumulate", G::opaque}, {"Raccumulate", G::opaque}, {"Get_accumulate", G::opaque},
    {"Rget_accumulate", G::opaque}, {"Compare_and_swap", G::opaque}, {"Win_fence", G::opaque}, {"Win_post", G::opaque},
    {"Win_start", G::opaque}, {"Win_complete", G::opaque}, {"Win_wait", G::opaque}, {"Win_lock", G::opaque},
    {"Win_unlock", G::opaque}, {"Win_lock_all", G::opaque}, {"Win_unlock_all", G::opaque}, {"Win_flush", G::opaque},
    {"Win_flush_local", G::opaque}, {"Win_flush_all", G::opaque}, {"Win_flush_local_all", G::opaque}});

struct NumberedType {
  std::string_view name;
  std::int64_t size;
};

// By id. Bytes have no name here, since traces use them for data of any type.
constexpr auto numbered_types = std::to_array<NumberedType>({
    {"double", 8}, {"int", 4}, {"char", 1}, {"short", 2}, {"long", 8}, {"float", 4}, {"", 1}, {"long_long", 8},
    {"signed_char", 1}, {"unsigned_char", 1}, {"unsigned_short", 2}, {"unsigned", 4}, {"unsigned_long", 8},
    {"unsigned_long_long", 8}, {"long_double", 16}, {"wchar", 4}, {"c_bool", 1}, {"int8_t", 1}, {"int16_t", 2},
    {"int32_t", 4}, {"int64_t", 8}, {"uint8_t", 1}, {"uint16_t", 2}, {"uint32_t", 4}, {"uint64_t", 8},
    {"c_float_complex", 8}, {"c_double_complex", 16}, {"c_long_double_complex", 32}, {"aint", 8}, {"offset", 8},
    {"", 8}, {"", 16}, {"", 16}, {"", 8}, {"2int", 8}, {"", 8}, {"", 16}, {"", 16}, {"real", 4}, {"real4", 4},
    {"real8", 8}, {"real16", 16}, {"complex8", 8}, {"complex16", 16}, {"", 16}, {"", 4}, {"integer2", 2},
    {"integer4", 4}, {"integer8", 8}, {"", 16}, {"", 32}, {"cxx_bool", 1}, {"cxx_float_complex", 8},
    {"cxx_double_complex", 16}, {"cxx_long_double_complex", 32}, {"", 0}, {"", 0}, {"packed", 1}, {"", 8},
    {"count", 8}});
// clang-format on

bool is_type_id(std::int64_t id) { return id >= 0 && id < std::ssize(numbered_types); }

}  // namespace

const Verb* find_verb(std::string_view name) {
  const auto* const found =
      std::ranges::find_if(verbs, [&](const Verb& verb) { return equals_ignoring_case(verb.name, name); });
  return found == verbs.end() ? nullptr : found;
}

std::vector<std::string_view> verb_names() {
  std::vector<std::string_view> names(verbs.size());
  std::ranges::transform(verbs, names.begin(), &Verb::name);
  return names;
}

std::string_view collective_name(Function function) {
  const auto* const found =
      std::ranges::find(verbs, function == Reduce_scatter_block ? Reduce_scatter : function, &Verb::function);
  return found != verbs.end() && found->grammar == G::collective && found->wait_tag == 0 ? found->name : "";
}

std::string_view type_name(std::int64_t id) {
  return is_type_id(id) ? numbered_types.at(static_cast<std::size_t>(id)).name : "";
}

std::optional<std::int64_t> type_size(std::int64_t id) {
  return is_type_id(id) ? std::optional(numbered_types.at(static_cast<std::size_t>(id)).size) : std::nullopt;
}

std::optional<std::int64_t> type_id(std::string_view mpi_name) {
  if (!mpi_name.starts_with("MPI_") || mpi_name.size() == 4) return std::nullopt;
  const auto* const found = std::ranges::find(numbered_types, lower_case(mpi_name.substr(4)), &NumberedType::name);
  return found == numbered_types.end() ? std::nullopt : std::optional(found - numbered_types.begin());
}

}  // namespace mpirewind::simgrid_format
