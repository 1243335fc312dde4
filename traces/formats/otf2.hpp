// OTF2, as Score-P and EZTrace write it. An archive is an anchor file, definitions, and events for each thread. It
// shows an MPI call as a region with records inside, and shows what happened, not what was asked.
#pragma once

#include <filesystem>
#include <string_view>

#include "traces/trace.hpp"

namespace mpirewind {

bool is_otf2_anchor(std::string_view start);

// The result must go through validate(). Throws InputError, without the file's name, if nothing can be read.
Trace read_otf2_trace(const std::filesystem::path& anchor);

// Among a trace's blind spots, this says that a receive or a wait may have been free to take something else.
inline constexpr std::string_view otf2_hides_choices =
    "OTF2 shows the message that each receive got, and not whether a wildcard could have taken another";

}  // namespace mpirewind
