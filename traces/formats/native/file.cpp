#include <fmt/format.h>

#include <algorithm>
#include <istream>

#include <ostream>
#include <utility>

#include "traces/bytes.hpp"
#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/formats/native.hpp"
#include "traces/formats/native/blocks.hpp"
#include "traces/formats/native/tables.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// As in PNG, the odd bytes show up a transfer that took the file for text.
constexpr std::string_view native_signature = "\x89mpirewind\r\n\x1a\n";
constexpr unsigned char native_version = 3;
// The version is followed by its complement, which tells a newer file from a damaged one.
constexpr std::size_t native_head_size = native_signature.size() + 2;
constexpr std::size_t block_target_bytes = 64 << 10;

// A file numbers its threads process by process, whatever their ids were.
std::vector<ThreadId> threads_in_file_order(const Trace& trace) {
  std::vector<ThreadId> threads;
  for (const Process& process : trace.processes)
    threads.insert(threads.end(), process.threads.begin(), process.threads.end());
  return threads;
}

// Whether the head is intact.
bool read_native_head(std::istream& in) {
  std::string head(native_head_size, '\0');
  if (!in.read(head.data(), native_head_size)) throw InputError("the file is cut short within its first bytes");
  const auto version = static_cast<unsigned char>(head[native_signature.size()]);
  const bool version_intact = static_cast<char>(~version) == head.back();
  if (version_intact && version > native_version) {
    throw InputError(
        fmt::format("this trace has format version {}, and this mpirewind reads up to {}; use a newer mpirewind",
                    version, native_version));
  }
  return version_intact && head.starts_with(native_signature);
}

NativeTables find_tables(std::istream& in) {
  for (BlockReader blocks(in); blocks.next();) {
    if (blocks.kind() == BlockKind::tables) return unpack_tables(blocks.content());
  }
  throw InputError("the file is cut short or damaged, and its tables are lost, so no call in it can be read");
}

// A chunk that follows a lost one is dropped.
void add_chunks(std::string_view content, const std::vector<ThreadId>& threads, NativeTables& tables) {
  for (Unpacker in(content); !in.rest().empty();) {
    const std::uint64_t thread = in.number();
    const std::uint64_t chunk = in.number();
    const std::string_view packed = in.text();
    if (in.overrun() || thread >= threads.size())
      throw InputError("a block of calls is malformed although its checksum is right");
    Sequence& events = tables.trace.threads[index(threads[thread])].events;
    const Position missing = tables.lengths[thread] - events.size();
    if (chunk == events.chunk_count() && missing > 0)
      events.append_packed(packed, std::min<Position>(missing, chunk_capacity));
  }
}

template <typename Enum>
Enum renumbered(Enum value, const std::vector<Enum>& meanings) {
  if (index(value) >= meanings.size()) throw InputError("a call has a number that the file's tables do not name");
  return meanings[index(value)];
}

// A function that this release lacks becomes Other, which keeps its name.
void renumber(Trace& trace, const Renumbering& names) {
  std::vector<Function> functions;
  for (const std::string& name : names.functions) functions.push_back(find_function(name).value_or(Function::Other));
  for (Thread& thread : trace.threads) {
    Sequence events;
    for (Position position = 0; position < thread.events.size(); ++position) {
      auto [call, timing] = thread.events.at(position);
      const Function stored = std::exchange(call.function, renumbered(call.function, functions));
      if (call.function == Function::Other && names.functions[index(stored)] != name_of(Function::Other)) {
        call.text = trace.texts.intern(names.functions[index(stored)]);
      }
      call.outcome = renumbered(call.outcome, names.outcomes);
      call.error = renumbered(call.error, names.errors);
      call.reduction = renumbered(call.reduction, names.reductions);
      events.append({call, timing});
    }
    events.seal();
    thread.events = std::move(events);
  }
}

void note_damage(NativeTables& tables, const std::vector<ThreadId>& threads, std::string cause) {
  Trace& trace = tables.trace;
  std::vector<ProcessId> lost;
  for (std::size_t at = 0; at < threads.size(); ++at) {
    const Thread& thread = trace[threads[at]];
    if (thread.events.size() == tables.lengths[at]) continue;
    trace.cut({threads[at], thread.events.size()});
    lost.push_back(thread.process);
  }
  if (lost.empty() && cause.empty()) return;
  if (cause.empty()) cause = "a part of the file is missing";
  trace.gaps.push_back({.cause = cause + (lost.empty() ? ", though no call seems to be lost"
                                                       : ", and calls of " + describe(trace, lost) + " are lost")});
}

}  // namespace

void write_native_trace(const Trace& trace, std::ostream& out) {
  out << native_signature << native_version << static_cast<char>(~native_version);
  const std::string tables = pack_tables(trace);
  write_block(out, BlockKind::tables, tables);
  std::string block;
  const std::vector<ThreadId> threads = threads_in_file_order(trace);
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    const Sequence& events = trace[threads[thread]].events;
    for (std::size_t chunk = 0; chunk < events.chunk_count(); ++chunk) {
      pack_number(block, thread);
      pack_number(block, chunk);
      pack_text(block, events.packed_chunk(chunk));
      if (block.size() >= block_target_bytes) write_block(out, BlockKind::chunks, std::exchange(block, {}));
    }
  }
  if (!block.empty()) write_block(out, BlockKind::chunks, block);
  write_block(out, BlockKind::tables, tables);
}

bool is_native_trace(std::string_view start) {
  if (start.size() < native_signature.size()) return !start.empty() && native_signature.starts_with(start);
  std::size_t differing = 0;
  for (std::size_t at = 0; at < native_signature.size(); ++at) differing += start[at] == native_signature[at] ? 0 : 1;
  return differing <= 1;
}

Trace read_native_trace(std::istream& in) {
  const bool head_intact = read_native_head(in);
  NativeTables tables = find_tables(in);
  const std::vector<ThreadId> threads = threads_in_file_order(tables.trace);

  in.seekg(native_head_size);
  BlockReader blocks(in);
  int table_blocks = 0;
  std::optional<std::uint64_t> damage_before_last_block;
  while (blocks.next()) {
    table_blocks += blocks.kind() == BlockKind::tables ? 1 : 0;
    if (blocks.kind() == BlockKind::chunks) add_chunks(blocks.content(), threads, tables);
    damage_before_last_block = blocks.damage();
  }
  if (tables.renumbering.needed) renumber(tables.trace, tables.renumbering);

  std::string cause;
  if (!head_intact || damage_before_last_block) {
    cause = "the file is damaged near byte " + format_count(head_intact ? *damage_before_last_block : 0);
  } else if (table_blocks < 2) {
    cause = "the file is cut short or its end is damaged";
  } else if (table_blocks > 2 || blocks.damage()) {
    cause = "the file goes on past its end";
  }
  note_damage(tables, threads, cause);
  return std::move(tables.trace);
}

}  // namespace mpirewind
