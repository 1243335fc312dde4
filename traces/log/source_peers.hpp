#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// The sends and receives for which the text shows that the peer is a status's source, or that it is counted.
std::vector<LineFact> peers_in_source(const SourceFlow& source);

}  // namespace mpirewind
