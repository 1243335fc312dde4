#include "traces/log/recording.hpp"

#include "traces/error.hpp"

namespace mpirewind {

Trace read_recording(const std::filesystem::path& folder) {
  throw InputError(folder.string() + ": this build cannot read recordings (see traces/log/recording.cpp)");
}

}  // namespace mpirewind
