#include "tests/fuzz/parsers.hpp"

#include <array>
#include <sstream>

#include "models/fabric.hpp"
#include "models/faults/spec.hpp"
#include "models/library.hpp"
#include "replay/witnesses/witness.hpp"
#include "tests/support/sample_reports.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/suppressions.hpp"
#include "traces/comparison.hpp"
#include "traces/describe.hpp"
#include "traces/divergence.hpp"
#include "traces/error.hpp"
#include "traces/force_plan.hpp"
#include "traces/formats/native.hpp"
#include "traces/formats/native/blocks.hpp"
#include "traces/formats/simgrid.hpp"
#include "traces/formats/text.hpp"
#include "traces/load.hpp"
#include "traces/log/events.hpp"
#include "traces/log/plan.hpp"
#include "traces/log/source_lines.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

const std::filesystem::path& checkout() {
  static const std::filesystem::path path = MPIREWIND_CHECKOUT;
  return path;
}

std::string fixture(const std::string& name) {
  return read_file(checkout() / "tests/fixtures" / name, Bytes::unlimited());
}

std::string native_of(const Trace& trace) {
  std::ostringstream out;
  write_native_trace(trace, out);
  return out.str();
}

Trace from_native(std::string_view bytes) {
  std::istringstream in{std::string(bytes)};
  return read_native_trace(in);
}

// What was accepted must be fit for all that reads a trace.
void exercise(Trace trace) {
  constexpr std::uint64_t size_max = 500;
  validate(trace);
  if (trace.census.calls > size_max || trace.threads.size() > size_max) return;
  for (const Thread& thread : trace.threads) {
    for (Position position = 0; position < std::min(thread.events.size(), size_max); ++position) {
      const Call call = thread.events.at(position).call;
      ensure(!(describe(trace, call) + describe_result(trace, call)).empty(), "a call has a description");
    }
  }
  describe_partings(trace);
  ensure(compare_runs(trace, from_native(native_of(trace))).same(), "the native format loses nothing");
}

// Checksums would stop every mutation at the door, so these put the input into blocks that pass them.
constexpr std::size_t native_head_length = 16;

const std::string& native_sample() {
  static const std::string bytes = native_of(load_trace(checkout() / "tests/fixtures/text-1.txt"));
  return bytes;
}

std::string block_of(BlockKind kind) {
  std::istringstream in(native_sample());
  BlockReader blocks(in.seekg(native_head_length));
  while (blocks.next() && blocks.kind() != kind) {
  }
  return std::string(blocks.content());
}

void read_blocks(std::string_view tables, std::string_view chunks) {
  std::ostringstream out;
  out << native_sample().substr(0, native_head_length);
  write_block(out, BlockKind::tables, tables);
  write_block(out, BlockKind::chunks, chunks);
  write_block(out, BlockKind::tables, tables);
  exercise(from_native(out.str()));
}

const Log& log_sample() {
  static const Log log = read_log(list_logs(checkout() / "tests/fixtures/recording-1").front());
  return log;
}

void read_era(std::string_view era) {
  Log log = log_sample();
  log.eras = {{std::string(era)}};
  Trace trace;
  trace.add_job(1);
  SourceLines lines(checkout() / "tests/fixtures/recording-1", trace.gaps);
  SiteTable sites(trace, lines);
  read_events(log, {}, {trace, sites},
              [&](std::uint32_t /*thread*/, const Event& event) { trace.append(ThreadId{0}, event); });
  exercise(std::move(trace));
}

void read_quantities(std::string_view text) {
  parse_integer(text);
  parse_number(text);
  parse_rate(text);
  if (const auto size = parse_bytes(text)) ensure(parse_bytes(format_bytes(*size)) == size, "a size reads back");
  if (const auto time = parse_duration(text))
    ensure(parse_duration(format_duration_exact(*time)) == time, "a time reads back");
  ensure(printable(printable(text)) == printable(text), "printable text stays as it is");
}

const Trace& witnessed_trace() {
  static const Trace trace = load_trace(checkout() / "tests/fixtures/recording-1");
  return trace;
}

struct Parser {
  void (*read)(std::string_view);
  std::string (*seed)();
};

using View = std::string_view;

constexpr std::array parsers{
    Parser{[](View text) { exercise(parse_text_trace(text)); }, [] { return fixture("text-1.txt"); }},
    Parser{[](View text) { exercise(parse_simgrid_actions(std::string(text))); },
           [] { return fixture("simgrid.txt"); }},
    Parser{[](View bytes) { exercise(from_native(bytes)); }, [] { return native_sample(); }},
    Parser{[](View bytes) { read_blocks(bytes, block_of(BlockKind::chunks)); },
           [] { return block_of(BlockKind::tables); }},
    Parser{[](View bytes) { read_blocks(block_of(BlockKind::tables), bytes); },
           [] { return block_of(BlockKind::chunks); }},
    Parser{read_era, [] { return log_sample().eras.front().records; }},
    Parser{[](View text) { parse_witness(witnessed_trace(), text, "w"); }, [] { return fixture("witness-1.witness"); }},
    Parser{[](View text) { compile_force_plan(read_force_plan(text)); },
           [] {
             return force_plan_text(ForcePlan{.steps = {{.event = {ThreadId{0}, 1}}}}, witnessed_trace());
           }},
    Parser{[](View text) { parse_library(text, "l"); },
           [] { return read_text_file(checkout() / "models/libraries/intel-2021.toml"); }},
    Parser{[](View text) { parse_fabric(text, "f"); },
           [] { return read_text_file(checkout() / "models/fabrics/dragonfly.toml"); }},
    Parser{[](View text) { parse_fault(text); }, [] { return std::string("pause:rank=1,in=MPI_Send,nth=3,for=2s"); }},
    Parser{
        [](View text) { parse_suppressions(text, "s"); },
        [] { return std::string("deadlock call=MPI_Send file=halo.c function=ex*  # known\nleak module=libx.so\n"); }},
    Parser{[](View text) { to_json(report_from_json(text, "r")); },
           [] {
             return to_json(sample::report_of({sample::ring_deadlock(2, 3), sample::leak()}));
           }},
    Parser{read_quantities, [] { return std::string("1,024.5 KiB"); }}};

}  // namespace

bool feed_parser(std::string_view input) {
  if (input.empty()) return false;
  try {
    parsers.at(static_cast<unsigned char>(input.front()) % parsers.size()).read(input.substr(1));
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::vector<std::string> seed_inputs() {
  std::vector<std::string> seeds;
  seeds.reserve(parsers.size());
  for (const Parser& parser : parsers) seeds.push_back(static_cast<char>(seeds.size()) + parser.seed());
  return seeds;
}

}  // namespace mpirewind
