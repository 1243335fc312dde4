// Who this process is, learnt from its launcher and without a message.
#pragma once

#include <string>

#include "traces/log/records.hpp"
#include "traces/recorder/clock.hpp"

namespace mpirewind::recorder {

LogIdentity identify_process(const std::string& library_version, const Clock& clock);

}  // namespace mpirewind::recorder
