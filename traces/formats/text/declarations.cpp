#include "traces/formats/text/declarations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ostream>

#include "traces/describe.hpp"
#include "traces/footprint.hpp"
#include "traces/formats/text/values.hpp"
#include "traces/formats/text/who.hpp"
#include "traces/predefined.hpp"

namespace mpirewind::text_format {
namespace {

const std::string& operand(const std::vector<Word>& words, std::size_t at, std::size_t count, std::string_view usage) {
  if (at >= words.size() || (count > 0 && words.size() != count + 1) || !words[at].key.empty()) {
    throw InputError(fmt::format("expected '{}'", usage));
  }
  return words[at].value;
}

std::uint64_t unsigned_from(const std::string& text) { return static_cast<std::uint64_t>(evaluate(text, {})); }

// "int*2,double"
void read_signature(std::string_view text, Scope& scope, Datatype& type) {
  for (const std::string_view piece : split(text, ',')) {
    const std::size_t star = piece.find('*');
    const Datatype& element = scope.trace().types[scope.type_named(piece.substr(0, star))];
    if (element.signature.size() != 1 || element.signature[0].element_size != element.size) {
      throw InputError(in_quotes(piece) + " is not a predefined type, which a signature is made of");
    }
    const std::int64_t count =
        star == std::string_view::npos ? 1 : read_integer(piece.substr(star + 1), {}, 1, INT64_MAX);
    type.signature.push_back({element.signature[0].element, element.size, static_cast<std::uint64_t>(count)});
  }
}

void read_type(const std::vector<Word>& words, Scope& scope) {
  const std::string& name = operand(words, 1, 0, "type NAME signature=int*2,double");
  Datatype type{.name = "MPI_Type_create_struct"};
  std::map<std::string, std::int64_t> numbers;
  for (const Word& word : std::span(words).subspan(2)) {
    const auto& [key, value, quoted] = word;
    if (key == "size" || key == "lb" || key == "extent" || key == "true-lb" || key == "true-extent") {
      numbers[key] = read_size(value, {});
    } else if (key == "name") {
      type.name = value;
    } else if (key == "signature") {
      read_signature(value, scope, type);
    } else if (key == "layout") {
      type.layout = read_list(value, {});
      if (!Footprint::from_numbers(type.layout).known())
        throw InputError("a layout has, for each block: OFFSET,LENGTH,N and then N times COUNT,STRIDE");
    } else if (key == "element") {
      type.signature.push_back({value, {1}, 1});
    } else if (key == "each" && !type.signature.empty()) {
      type.signature.back().element_size = {unsigned_from(value)};
    } else if (key == "times" && !type.signature.empty()) {
      type.signature.back().count = unsigned_from(value);
    } else {
      refuse_word(word, "a type line", "signature, size, lb, extent, true-lb, true-extent, layout, name, element");
    }
  }
  for (const SignatureRun& run : type.signature) type.size += run.element_size * run.count;
  const auto number = [&](const std::string& key, std::int64_t otherwise) {
    return numbers.try_emplace(key, otherwise).first->second;
  };
  const std::int64_t size = number("size", static_cast<std::int64_t>(type.size.count));
  type.size = {static_cast<std::uint64_t>(size)};
  type.lower_bound = number("lb", 0);
  type.extent = number("extent", size);
  type.true_lower_bound = number("true-lb", type.lower_bound);
  type.true_extent = number("true-extent", size);
  scope.declare_type(name, scope.trace().types.intern(type));
}

std::string type_line(const std::string& name, const Datatype& type) {
  const auto size = static_cast<std::int64_t>(type.size.count);
  std::string line = fmt::format("type {} name={} size={}", name, as_word(type.name), size);
  if (type.lower_bound != 0) line += fmt::format(" lb={}", type.lower_bound);
  if (type.extent != size) line += fmt::format(" extent={}", type.extent);
  if (type.true_lower_bound != type.lower_bound) line += fmt::format(" true-lb={}", type.true_lower_bound);
  if (type.true_extent != size) line += fmt::format(" true-extent={}", type.true_extent);
  if (!type.layout.empty()) line += " layout=" + list_word(type.layout);
  for (const auto& [element, each, times] : type.signature) {
    line += fmt::format(" element={} each={} times={}", as_word(element), static_cast<std::int64_t>(each.count),
                        static_cast<std::int64_t>(times));
  }
  return line;
}

// The word for a type that needs no declaration, or nothing.
std::string built_in_word(TypeId id, const Datatype& type) {
  if (id == TypeId::none) return "none";
  if (id == TypeId::null) return "null";
  if (id == TypeId::unknown) return "unknown";
  if (type == untyped_bytes()) return "untyped";
  return type == predefined_type(type.name) ? lower_case(type.name).substr(4) : "";
}

void read_frame(const std::vector<Word>& words, Scope& scope) {
  const std::string& site = operand(words, 1, 0, "frame SITE file=FILE line=N");
  Frame frame;
  for (const Word& word : std::span(words).subspan(2)) {
    if (word.key == "file") {
      frame.file = word.value;
    } else if (word.key == "line") {
      frame.line = static_cast<std::uint32_t>(read_integer(word.value, {}, 0, UINT32_MAX));
    } else if (word.key == "function") {
      frame.function = word.value;
    } else if (word.key == "module") {
      frame.module = word.value;
    } else if (word.key == "offset") {
      frame.offset = unsigned_from(word.value);
    } else {
      refuse_word(word, "a frame line", "file, line, function, module, offset");
    }
  }
  scope.declare_frame(site, std::move(frame));
}

std::string frame_line(const std::string& site, const Frame& frame) {
  std::string line = "frame " + site;
  if (!frame.file.empty()) line += " file=" + as_word(frame.file);
  if (frame.line != 0) line += fmt::format(" line={}", frame.line);
  if (!frame.function.empty()) line += " function=" + as_word(frame.function);
  if (!frame.module.empty()) line += " module=" + as_word(frame.module);
  if (frame.offset > INT64_MAX) return line + fmt::format(" offset={}", static_cast<std::int64_t>(frame.offset));
  return frame.offset == 0 ? line : line + fmt::format(" offset={:#x}", frame.offset);
}

// By LineFact::Kind.
constexpr std::array<std::string_view, 19> line_fact_keys{
    "replies",          "counted",           "by-rank",       "steps",        "occasional",
    "periodic",         "settings",          "acquiring",     "with",         "merged",
    "will-acquire",     "will-release",      "will-complete", "frees-memory", "will-run-again",
    "opens-descriptor", "caches-descriptor", "may-end",       "wrapping-tag"};

void read_source(const std::vector<Word>& words, Trace& trace) {
  const std::string usage = fmt::format("source FILE loops=FIRST-LAST[*COUNT],... caches=FIRST-LAST,... {}=...",
                                        fmt::join(line_fact_keys, "=... "));
  SourceFile file{operand(words, 1, 0, usage)};
  for (const Word& word : std::span(words).subspan(2)) {
    const bool of_loops = word.key == "loops";
    const auto fact = std::ranges::find(line_fact_keys, word.key);
    if (!of_loops && word.key != "caches" && fact == line_fact_keys.end())
      refuse_word(word, "a source line", fmt::format("loops, caches, {}", fmt::join(line_fact_keys, ", ")));
    for (const std::string_view loop : split(word.value, ',')) {
      const std::size_t star = of_loops ? loop.find('*') : std::string_view::npos;
      const std::vector<std::string_view> ends = split(loop.substr(0, star), '-');
      if (ends.size() != 2) throw InputError(fmt::format("expected '{}'", usage));
      const auto number = [](std::string_view text, std::uint32_t least) {
        return static_cast<std::uint32_t>(read_integer(text, {}, least, UINT32_MAX));
      };
      const std::uint32_t first = number(ends[0], 0);
      const std::uint32_t last = number(ends[1], first);
      if (of_loops) {
        file.loops.push_back({first, last, star == std::string_view::npos ? 0 : number(loop.substr(star + 1), 1)});
      } else if (fact != line_fact_keys.end()) {
        file.facts.push_back({{first, last}, as<LineFact::Kind>(fact - line_fact_keys.begin())});
      } else {
        file.cache_fills.push_back({first, last});
      }
    }
  }
  std::ranges::stable_sort(file.loops, {}, &SourceLoop::first);
  trace.sources.push_back(std::move(file));
}

std::string source_line(const SourceFile& file) {
  std::string line = "source " + as_word(file.path);
  for (const SourceLoop& loop : file.loops) {
    line += fmt::format("{}{}-{}", &loop == file.loops.data() ? " loops=" : ",", loop.first, loop.last);
    if (loop.count > 0) line += fmt::format("*{}", loop.count);
  }
  for (const LineRange& fill : file.cache_fills)
    line += fmt::format("{}{}-{}", &fill == file.cache_fills.data() ? " caches=" : ",", fill.first, fill.last);
  for (const auto& [lines, kind] : file.facts)
    line += fmt::format(" {}={}-{}", line_fact_keys.at(index(kind)), lines.first, lines.last);
  return line;
}

void read_gap(const std::vector<Word>& words, Trace& trace) {
  constexpr std::string_view usage = "gap [PROCESS] \"CAUSE\"";
  const bool hole = words.front().is("hole");
  if (words.size() == 2) return trace.gaps.push_back({.cause = operand(words, 1, 1, usage), .hole = hole});
  for (const ProcessId process : processes_of(parse_who(operand(words, 1, 2, usage)), trace)) {
    trace.gaps.push_back({process, operand(words, 2, 2, usage), hole});
  }
}

void read_injection(const std::vector<Word>& words, Trace& trace) {
  constexpr std::string_view usage = "injected [PROCESS] \"FAULT\"";
  const std::size_t last = words.size() == 2 ? 1 : 2;
  const std::string fault = operand(words, last, last, usage);
  const auto known = std::ranges::find(trace.injections, fault, &Injection::fault);
  std::vector<ProcessId>& struck =
      (known != trace.injections.end() ? *known : trace.injections.emplace_back(Injection{fault})).struck;
  if (last == 1) return;
  for (const ProcessId process : processes_of(parse_who(operand(words, 1, 2, usage)), trace)) {
    const auto place = std::ranges::lower_bound(struck, process);
    if (place == struck.end() || *place != process) struck.insert(place, process);
  }
}

void write_run(const Trace& trace, std::ostream& out) {
  for (std::size_t job = 0; job < trace.jobs.size(); ++job) {
    const auto& [first, size, spawned] = trace.jobs[job];
    out << (job == 0 && !spawned ? fmt::format("ranks {}\n", size)
                                 : fmt::format("job {} ranks={} {}\n", job, size, spawned ? "spawned" : "launched"));
  }
  if (!trace.library.empty()) out << "library " << as_word(trace.library) << '\n';
  for (const auto& [name, value] : trace.settings) out << "setting " << as_word(name) << ' ' << as_word(value) << '\n';
  if (trace.launcher_status) out << "launcher-status " << *trace.launcher_status << '\n';
  for (const std::string& spot : trace.blind_spots) out << "blind-spot " << as_word(spot) << '\n';
  for (const auto& [fault, struck] : trace.injections) {
    if (struck.empty()) out << "injected " << as_word(fault) << '\n';
    for (const ProcessId process : struck)
      out << "injected " << trace.name_of(process) << ' ' << as_word(fault) << '\n';
  }
  for (const SourceFile& file : trace.sources) out << source_line(file) << '\n';
  for (const auto& [process, cause, hole] : trace.gaps) {
    out << (hole ? "hole " : "gap ") << (process == ProcessId::none ? "" : trace.name_of(process) + " ")
        << as_word(cause) << '\n';
  }
}

}  // namespace

bool read_declaration(const std::vector<Word>& words, Scope& scope) {
  Trace& trace = scope.trace();
  const Word& keyword = words.front();
  if (keyword.is("library")) {
    trace.library = operand(words, 1, 1, "library \"NAME AND VERSION\"");
  } else if (keyword.is("setting")) {
    trace.settings.emplace_back(operand(words, 1, 2, "setting NAME VALUE"), operand(words, 2, 2, "setting NAME VALUE"));
  } else if (keyword.is("launcher-status")) {
    trace.launcher_status = read_integer(operand(words, 1, 1, "launcher-status N"), {}, INT32_MIN, INT32_MAX);
  } else if (keyword.is("blind-spot")) {
    trace.blind_spots.push_back(operand(words, 1, 1, "blind-spot \"TEXT\""));
  } else if (keyword.is("injected")) {
    read_injection(words, trace);
  } else if (keyword.is("gap") || keyword.is("hole")) {
    read_gap(words, trace);
  } else if (keyword.is("type")) {
    read_type(words, scope);
  } else if (keyword.is("source")) {
    read_source(words, trace);
  } else if (keyword.is("frame")) {
    read_frame(words, scope);
  } else {
    return false;
  }
  return true;
}

Vocabulary write_declarations(const Trace& trace, Scope& scope, std::ostream& out) {
  write_run(trace, out);
  Vocabulary words{.sites = {""}};
  std::size_t declared = 0;
  for (std::size_t at = 0; at < trace.types.size(); ++at) {
    const auto id = as<TypeId>(at);
    std::string& word = words.types.emplace_back(built_in_word(id, trace.types[id]));
    if (!word.empty()) continue;
    word = fmt::format("t{}", ++declared);
    scope.declare_type(word, id);
    out << type_line(word, trace.types[id]) << '\n';
  }
  std::map<std::string, int> uses;
  for (std::size_t at = 1; at < trace.sites.size(); ++at) {
    const Stack& stack = trace.sites[as<SiteId>(at)];
    std::string name = place_of(*shown_frame(stack));
    if (as_word(name) != name || name.find('~') != std::string::npos) name = "site";
    if (const int use = ++uses[name]; use > 1) name += fmt::format("~{}", use);
    for (const Frame& frame : stack) out << frame_line(name, frame) << '\n';
    words.sites.push_back(name);
  }
  return words;
}

}  // namespace mpirewind::text_format
