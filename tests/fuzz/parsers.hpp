// Every parser of the project behind one entry. The first byte of an input picks the parser.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpirewind {

// Whether the input was accepted. Anything but a clean refusal, and any trace that a format does not give back whole,
// throws or trips a sanitizer.
bool feed_parser(std::string_view input);

// Valid inputs, at least one for each parser.
std::vector<std::string> seed_inputs();

}  // namespace mpirewind
