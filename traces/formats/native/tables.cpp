#include "traces/formats/native/tables.hpp"

#include <algorithm>

#include "traces/bytes.hpp"
#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/names.hpp"

namespace mpirewind {
namespace {

// From version 3 on the tables start with this, where earlier ones have a length. A file's head may be damaged.
constexpr std::int64_t layouts_mark = -3;

struct StoredProcess {
  TextId host = TextId::none;
  std::int64_t pid = 0;
  Ending ending;
  std::vector<Position> lengths;  // of its threads
};

struct StoredStack {
  ProcessId process = ProcessId::none;
  std::int64_t thread = -1;
  SiteId stack = SiteId::none;
};

struct StoredJob {
  bool spawned = false;
  std::vector<StoredProcess> processes;
};

// One description of each record serves both directions: a Codec either writes or fills the values that it is given.
template <typename Codec>
void fields(Codec& codec, Frame& frame) {
  codec(frame.module, frame.offset, frame.function, frame.file, frame.line);
}
template <typename Codec>
void fields(Codec& codec, SourceLoop& loop) {
  codec(loop.first, loop.last, loop.count);
}
template <typename Codec>
void fields(Codec& codec, LineRange& range) {
  codec(range.first, range.last);
}
template <typename Codec>
void fields(Codec& codec, LineFact& fact) {
  codec(fact.lines, fact.kind);
}
template <typename Codec>
void fields(Codec& codec, SourceFile& file) {
  codec(file.path, file.loops);
}
template <typename Codec>
void fields(Codec& codec, SignatureRun& run) {
  codec(run.element, run.element_size.count, run.count);
}
template <typename Codec>
void fields(Codec& codec, Datatype& type) {
  codec(type.name, type.size.count, type.lower_bound, type.extent, type.true_lower_bound, type.true_extent,
        type.signature);
  if (codec.has_layouts) codec(type.layout);
}
template <typename Codec>
void fields(Codec& codec, Gap& gap) {
  codec(gap.process, gap.cause, gap.hole);
}
template <typename Codec>
void fields(Codec& codec, Injection& injection) {
  codec(injection.fault, injection.struck);
}
template <typename Codec>
void fields(Codec& codec, std::pair<std::string, std::string>& setting) {
  codec(setting.first, setting.second);
}
template <typename Codec>
void fields(Codec& codec, StoredStack& stored) {
  codec(stored.process, stored.thread, stored.stack);
}
template <typename Codec>
void fields(Codec& codec, StoredJob& job) {
  codec(job.spawned, job.processes);
}
template <typename Codec>
void fields(Codec& codec, StoredProcess& process) {
  Ending& ending = process.ending;
  std::string fate(word_for(ending.fate));
  std::int64_t quiet = ending.quiet.count();
  unsigned flags = (ending.working ? 1U : 0U) | (ending.all_threads_in_mpi ? 2U : 0U) | index(ending.window_loop) << 2U;
  codec(process.host, process.pid, fate, ending.code, ending.fault, quiet, flags, process.lengths);
  ending.working = (flags & 1U) != 0;
  ending.all_threads_in_mpi = (flags & 2U) != 0;
  ending.window_loop = std::min(as<LoopExit>(flags >> 2U & 3U), LoopExit::unknown);
  ending.fate = find_named<Fate>(fate).value_or(Fate::unknown);
  ending.quiet = Duration(quiet);
}

template <typename Value>
constexpr bool is_scalar_field = std::is_integral_v<Value> || std::is_enum_v<Value>;

class TableWriter {
 public:
  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  std::string take() { return std::move(out_); }

  static constexpr bool has_layouts = true;

 private:
  void put(const std::string& text) { pack_text(out_, text); }

  template <typename Value>
  void put(const std::vector<Value>& values) {
    put(values.size());
    for (const Value& value : values) put(value);
  }

  template <typename Id, typename Value>
  void put(const Interner<Id, Value>& table) {
    put(table.size());
    for (std::size_t id = 0; id < table.size(); ++id) put(table[as<Id>(id)]);
  }

  template <typename Value>
  void put(const Value& value) {
    if constexpr (is_scalar_field<Value>) {
      pack_signed(out_, static_cast<std::int64_t>(value));
    } else {
      Value copy = value;
      fields(*this, copy);
    }
  }

  std::string out_;
};

class TableReader {
 public:
  explicit TableReader(std::string_view packed) : in_(packed) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
    require(!in_.overrun());
  }

  bool done() const { return in_.rest().empty(); }

  bool has_layouts = false;

 private:
  static void require(bool holds) {
    if (!holds) throw InputError("its tables are malformed although their checksum is right");
  }

  // Every entry takes at least a byte.
  template <typename Value>
  std::size_t length() {
    const auto length = static_cast<std::size_t>(in_.signed_number());
    if (std::is_same_v<Value, StoredProcess> || std::is_same_v<Value, StoredJob>) trace_limits::processes.check(length);
    if (is_scalar_field<Value>) trace_limits::list_length.check(length);
    require(length <= in_.rest().size());
    return length;
  }

  void get(std::string& text) { text = in_.text(); }

  template <typename Value>
  void get(std::vector<Value>& values) {
    for (std::size_t left = length<Value>(); left > 0; --left) (*this)(values.emplace_back());
  }

  template <typename Id, typename Value>
  void get(Interner<Id, Value>& table) {
    const std::size_t entries = length<Value>();
    for (std::size_t id = 0; id < entries; ++id) {
      Value value{};
      (*this)(value);
      require(index(table.intern(value)) == id);
    }
  }

  template <typename Value>
  void get(Value& value) {
    if constexpr (is_scalar_field<Value>) {
      value = static_cast<Value>(in_.signed_number());
    } else {
      fields(*this, value);
    }
  }

  Unpacker in_;
};

template <typename Names>
std::vector<std::string> strings_of(const Names& names) {
  return {names.begin(), names.end()};
}

template <typename Enum>
std::vector<Enum> read_names(TableReader& reader, Enum stand_in, bool& differ) {
  std::vector<std::string> names;
  reader(names);
  differ |= names != strings_of(names_of<Enum>);
  std::vector<Enum> values(names.size());
  std::ranges::transform(names, values.begin(),
                         [&](const std::string& name) { return find_named<Enum>(name).value_or(stand_in); });
  return values;
}

void add_stored_job(const StoredJob& job, NativeTables& tables) {
  Trace& trace = tables.trace;
  trace_limits::processes.check(trace.processes.size() + job.processes.size());
  if (job.processes.empty()) throw InputError("a job has no process");
  auto id = raw(trace[trace.add_job(static_cast<std::uint32_t>(job.processes.size()), job.spawned)].first);
  for (const auto& [host, pid, ending, lengths] : job.processes) {
    Process& process = trace[as<ProcessId>(id)];
    process.host = host;
    process.pid = pid;
    process.ending = ending;
    trace_limits::threads.check(trace.threads.size() + lengths.size());
    while (process.threads.size() < lengths.size()) trace.add_thread(as<ProcessId>(id));
    for (const Position length : lengths) trace_limits::events.check(length);
    tables.lengths.insert(tables.lengths.end(), lengths.begin(), lengths.end());
    if (lengths.empty()) throw InputError("a process has no thread");
    ++id;
  }
}

}  // namespace

std::string pack_tables(const Trace& trace) {
  std::vector<StoredJob> jobs;
  for (const Job& job : trace.jobs) jobs.push_back({job.spawned});
  for (const Process& process : trace.processes) {
    StoredProcess stored{process.host, process.pid, process.ending};
    for (const ThreadId thread : process.threads) stored.lengths.push_back(trace[thread].events.size());
    jobs[index(process.job)].processes.push_back(std::move(stored));
  }
  TableWriter writer;
  writer(layouts_mark, strings_of(function_table::names), strings_of(names_of<Outcome>),
         strings_of(names_of<ErrorClass>), strings_of(names_of<Reduction>));
  writer(trace.launcher_status.has_value(), trace.launcher_status.value_or(0), jobs);
  writer(trace.library, trace.settings, trace.blind_spots, trace.gaps, trace.sites, trace.texts, trace.lists,
         trace.types, trace.sources);
  for (const SourceFile& file : trace.sources) writer(file.cache_fills);
  std::vector<StoredStack> stacks;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    for (const auto& [thread, stack] : trace.processes[process].ending.stacks)
      stacks.push_back({as<ProcessId>(process), thread ? std::int64_t{*thread} : -1, stack});
  }
  if (!stacks.empty() || !trace.sources.empty() || !trace.injections.empty()) writer(stacks);
  for (const SourceFile& file : trace.sources) writer(file.facts);
  if (!trace.injections.empty()) writer(trace.injections);
  return writer.take();
}

NativeTables unpack_tables(std::string_view packed) {
  NativeTables tables;
  auto& [functions, outcomes, errors, reductions, needed] = tables.renumbering;
  TableReader reader(packed);
  reader.has_layouts = Unpacker(packed).signed_number() == layouts_mark;
  if (std::int64_t mark = 0; reader.has_layouts) reader(mark);
  reader(functions);
  needed = functions != strings_of(function_table::names);
  outcomes = read_names(reader, Outcome::unfinished, needed);
  errors = read_names(reader, ErrorClass::other, needed);
  reductions = read_names(reader, Reduction::user, needed);

  Trace& trace = tables.trace;
  bool launcher_ended = false;
  int launcher_status = 0;
  std::vector<StoredJob> jobs;
  reader(launcher_ended, launcher_status, jobs);
  if (launcher_ended) trace.launcher_status = launcher_status;
  for (const StoredJob& job : jobs) add_stored_job(job, tables);
  reader(trace.library, trace.settings, trace.blind_spots, trace.gaps, trace.sites, trace.texts, trace.lists,
         trace.types);
  // Version 1 ends here.
  if (!reader.done()) reader(trace.sources);
  for (SourceFile& file : trace.sources) {
    if (!reader.done()) reader(file.cache_fills);
  }
  std::vector<StoredStack> stacks;
  if (!reader.done()) reader(stacks);
  for (const auto& [process, thread, stack] : stacks) {
    if (index(process) >= trace.processes.size()) throw InputError("a stack belongs to no process of the trace");
    trace[process].ending.stacks.push_back({thread < 0 ? std::nullopt : std::optional<std::uint32_t>(thread), stack});
  }
  for (SourceFile& file : trace.sources) {
    if (!reader.done()) reader(file.facts);
  }
  if (!reader.done()) reader(trace.injections);
  for (const Injection& injection : trace.injections) {
    if (std::ranges::any_of(injection.struck, [&](ProcessId one) { return index(one) >= trace.processes.size(); }))
      throw InputError("a fault struck no process of the trace");
  }
  return tables;
}

}  // namespace mpirewind
