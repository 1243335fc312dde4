// libFuzzer's two entry points. tools/fuzz builds and runs them.
#include <cstdint>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/parsers.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses these names

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::filesystem::create_directories("corpus");
  int number = 0;
  for (const std::string& seed : mpirewind::seed_inputs())
    std::ofstream("corpus/seed-" + std::to_string(number++), std::ios::binary) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mpirewind::feed_parser({static_cast<const char*>(static_cast<const void*>(data)), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
