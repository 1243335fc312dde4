// The recorder counts what it allocates, so that its own growth is never taken for the program's.
#pragma once

#include "traces/units.hpp"

namespace mpirewind::recorder {

Bytes own_heap_size();

}  // namespace mpirewind::recorder
