// What the recorder asks of the operating system about its own process.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "traces/units.hpp"

namespace mpirewind::recorder {

// Empty if the variable is not set, or the file cannot be read.
std::string environment(const char* name);
std::string read_small_file(const std::string& path);

// Of ASCII letters alone, whatever the program's locale.
std::string in_lower_case(std::string text);

// Whether an executable file has this path, or this name in a folder of PATH.
bool names_program(const std::string& command);

// Passing it raises SIGXFSZ, which would end the program.
std::uint64_t file_size_limit();

// One line on standard error, past the program's buffers.
void say(const std::string& message);

// How many of the `size` bytes from `start` can be read without a fault.
std::size_t readable_bytes(const void* start, std::size_t size);
std::string read_string_safely(const char* text);

// The bytes from `pointer` to the end of its block, if it lies in the main heap of glibc's allocator.
std::optional<Bytes> room_in_heap_block(const void* pointer);

// Between two looks for what has been awaited this long.
void pause_briefly(Duration waited);

// As the kernel numbers it.
pid_t this_thread_id();
// Zero once the thread has ended.
Duration processor_time_of(pid_t thread);
// Every thread with its processor time. None if /proc does not show them.
std::map<pid_t, Duration> list_threads();
// These two as /proc gives them.
std::string name_of_thread(pid_t thread);
std::string system_call_of(pid_t thread);

// In bytes. These and the descriptors are negative if they cannot be read.
struct MemoryUse {
  std::int64_t resident = -1;
  std::int64_t shared = 0;  // of those
  std::int64_t allocated = -1;
};

std::int64_t open_descriptors();
MemoryUse memory_use();
Bytes physical_memory();

}  // namespace mpirewind::recorder
