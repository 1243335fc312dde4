// MPI's error classes, with their numbers in Open MPI's ABI, in MPICH's and in the standard one.
#pragma once

#include <array>
#include <string_view>

#include "traces/call.hpp"

namespace mpirewind {

struct ErrorNumbers {
  std::string_view name;  // after MPI_ERR_
  ErrorClass error;
  std::array<int, 3> numbers;
};

inline constexpr auto error_numbers = std::to_array<ErrorNumbers>({
    {"BUFFER", ErrorClass::buffer, {1, 1, 1}},
    {"COUNT", ErrorClass::count, {2, 2, 2}},
    {"TYPE", ErrorClass::type, {3, 3, 3}},
    {"TAG", ErrorClass::tag, {4, 4, 4}},
    {"COMM", ErrorClass::comm, {5, 5, 5}},
    {"RANK", ErrorClass::rank, {6, 6, 6}},
    {"REQUEST", ErrorClass::request, {7, 19, 7}},
    {"ROOT", ErrorClass::root, {8, 7, 8}},
    {"GROUP", ErrorClass::group, {9, 8, 9}},
    {"OP", ErrorClass::op, {10, 9, 10}},
    {"TOPOLOGY", ErrorClass::topology, {11, 10, 11}},
    {"DIMS", ErrorClass::topology, {12, 11, 12}},
    {"ARG", ErrorClass::argument, {13, 12, 13}},
    {"UNKNOWN", ErrorClass::other, {14, 13, 14}},
    {"TRUNCATE", ErrorClass::truncate, {15, 14, 15}},
    {"OTHER", ErrorClass::other, {16, 15, 16}},
    {"INTERN", ErrorClass::internal, {17, 16, 17}},
    {"NO_MEM", ErrorClass::no_memory, {39, 34, 39}},
    {"SPAWN", ErrorClass::spawn, {50, 42, 53}},
    {"PORT", ErrorClass::port, {43, 38, 43}},
    {"NAME", ErrorClass::name, {38, 33, 38}},
    {"SERVICE", ErrorClass::name, {48, 41, 51}},
    {"WIN", ErrorClass::window, {53, 45, 56}},
    {"RMA_SYNC", ErrorClass::synchronisation, {47, 50, 50}},
    {"RMA_CONFLICT", ErrorClass::other, {46, 49, 47}},
    {"FILE", ErrorClass::file, {30, 27, 30}},
    {"NO_SUCH_FILE", ErrorClass::file, {42, 37, 42}},
    {"ACCESS", ErrorClass::file, {20, 20, 20}},
    {"FILE_EXISTS", ErrorClass::file, {28, 25, 28}},
    {"IO", ErrorClass::file, {35, 32, 35}},
    {"BAD_FILE", ErrorClass::other, {23, 22, 23}},
    {"FILE_IN_USE", ErrorClass::other, {29, 26, 29}},
    {"NO_SPACE", ErrorClass::other, {41, 36, 41}},
    {"QUOTA", ErrorClass::other, {44, 39, 44}},
    {"READ_ONLY", ErrorClass::other, {45, 40, 45}},
    {"UNSUPPORTED_OPERATION", ErrorClass::other, {52, 44, 55}},
    {"ASSERT", ErrorClass::argument, {22, 53, 22}},
    {"BASE", ErrorClass::argument, {24, 46, 24}},
    {"DISP", ErrorClass::argument, {26, 52, 26}},
    {"LOCKTYPE", ErrorClass::argument, {37, 47, 37}},
    {"SIZE", ErrorClass::argument, {49, 51, 52}},
    {"RMA_RANGE", ErrorClass::argument, {68, 55, 48}},
});

}  // namespace mpirewind
