// Writes OTF2 archives as Score-P does, from a short script for each rank.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace mpirewind {

// A script is statements between semicolons:
//
//   +NAME   -NAME      enter and leave a region
//   NAME RECORD...     both, around these records
//
// and a record is a word with its numbers: send PEER COMM TAG BYTES, recv (likewise), isend (likewise, and REQUEST),
// irecv (likewise), posted REQUEST, sent REQUEST, tested REQUEST, cancelled REQUEST, coll OP COMM ROOT SENT RECEIVED,
// off, on. Communicator 0 is the world, and 1 holds its last two ranks in reverse. Each event takes a microsecond.
std::filesystem::path write_otf2(const std::filesystem::path& folder, const std::vector<std::string>& scripts,
                                 const std::string& creator = "Score-P 7.1");

}  // namespace mpirewind
