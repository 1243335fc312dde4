// The native format: one compressed file that holds a whole Trace and needs nothing beside it.
//
//   signature, version, block of tables, blocks of packed chunks..., block of tables
//
// Chunks are stored as a Sequence keeps them, so loading is little more than decompressing. Every block has a
// checksum and can be found without the one before it, and the tables stand at both ends, so damage in one place
// costs only the threads whose calls were there.
#pragma once

#include <iosfwd>
#include <string_view>

#include "traces/trace.hpp"

namespace mpirewind {

void write_native_trace(const Trace& trace, std::ostream& out);

// Whether a file that starts so is in this format, even if it is cut short or a byte of its signature is damaged.
bool is_native_trace(std::string_view start);

// The result must go through validate(). Throws InputError, without the file's name, if nothing can be read.
Trace read_native_trace(std::istream& in);

}  // namespace mpirewind
