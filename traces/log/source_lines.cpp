#include "traces/log/source_lines.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "traces/describe.hpp"
#include "traces/log/file_names.hpp"
#include "traces/log/log.hpp"
#include "traces/log/loop_exits.hpp"
#include "traces/log/merged_calls.hpp"
#include "traces/log/program_facts.hpp"
#include "traces/log/side_file.hpp"
#include "traces/log/source_caches.hpp"
#include "traces/log/source_loops.hpp"
#include "traces/log/source_occasions.hpp"
#include "traces/log/source_peers.hpp"
#include "traces/log/source_rank_branches.hpp"
#include "traces/log/tail_calls.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using StoredModule = std::pair<LoggedModule, std::vector<std::pair<std::uint64_t, std::vector<SourceLine>>>>;
struct StoredLoop {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::uint64_t count = 0;

  static auto fields(auto& self) { return std::tie(self.first, self.last, self.count); }
};
using StoredSource = std::pair<std::string, std::vector<StoredLoop>>;
using StoredExits = std::pair<std::string, std::vector<std::uint64_t>>;
using StoredFills = std::pair<std::string, std::vector<std::pair<std::uint64_t, std::uint64_t>>>;
struct StoredFact {
  std::string file;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::uint64_t kind = 0;

  static auto fields(auto& self) { return std::tie(self.file, self.first, self.last, self.kind); }
};

// The lines of a file that was edited since the build mean nothing. A script has no binary.
bool is_source_of_its_binary(const Frame& frame) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(frame.file, error)) return false;
  return frame.module.empty() ||
         std::filesystem::last_write_time(frame.file, error) <= std::filesystem::last_write_time(frame.module, error);
}

// The C++ binding lies in MPI's headers, and so in the program's own binary.
bool is_binding_frame(const Frame& frame) { return frame.function.starts_with("MPI::"); }

// The search is quadratic, and `record` waits for it. So a large program's files are searched one by one.
std::vector<ProgramText> texts_to_search(const std::vector<std::string>& paths, const std::set<std::string>& modules) {
  constexpr std::size_t other_lines_max = 4000;
  std::vector<ProgramText> texts = read_program(paths, modules, other_lines_max);
  if (std::ranges::all_of(texts, [](const ProgramText& one) { return one.places.size() <= 2 * other_lines_max; }))
    return texts;
  texts.clear();
  for (const std::string& path : paths) std::ranges::move(read_program({path}, {}, 0), std::back_inserter(texts));
  return texts;
}

bool starts_program(const Frame& frame) {
  return frame.function.starts_with("__libc_start") || frame.function == "_start" || frame.function == "start_thread";
}

}  // namespace

Stack frames_of(const std::vector<SourceLine>& script) {
  Stack frames;
  for (const SourceLine& line : script)
    frames.push_back({.function = line.function, .file = line.file, .line = static_cast<std::uint32_t>(line.line)});
  return frames;
}

SourceLines::SourceLines(const std::filesystem::path& folder, std::vector<Gap>& gaps) {
  std::error_code unreadable;
  if (!std::filesystem::exists(folder / lines_file, unreadable)) return;
  const auto note_damage = [&](std::string_view cause) {
    gaps.push_back({.cause = fmt::format("the file '{}', which holds the source lines, {}", lines_file, cause)});
  };
  try {
    const std::string content = read_side_file(folder / lines_file);
    Decoder decoder(content);
    for (const auto& [identity, lines] : decoder.take<std::vector<StoredModule>>()) {
      module(identity).lines = {lines.begin(), lines.end()};
    }
    // Version 1 ends here.
    if (decoder.done()) return;
    for (const auto& [file, stored] : decoder.take<std::vector<StoredSource>>()) {
      std::vector<SourceLoop>& loops = files_.try_emplace(file, SourceFile{file}).first->second.loops;
      for (const auto& [first, last, count] : stored)
        loops.push_back(
            {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(last), static_cast<std::uint32_t>(count)});
    }
    if (decoder.done()) return;
    for (const auto& [file, stored] : decoder.take<std::vector<StoredFills>>()) {
      for (const auto& [first, last] : stored)
        files_[file].cache_fills.push_back({static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(last)});
    }
    if (decoder.done()) return;
    for (const auto& [file, first, last, kind] : decoder.take<std::vector<StoredFact>>()) {
      files_[file].facts.push_back(
          {{static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(last)}, as<LineFact::Kind>(kind)});
    }
    if (decoder.done()) return;
    for (const auto& [file, stored] : decoder.take<std::vector<StoredExits>>()) {
      for (const std::uint64_t exit : stored)
        exits_[file].push_back(as<LoopExit>(std::min<std::uint64_t>(exit, raw(LoopExit::unknown))));
    }
  } catch (const Undecodable&) {
    note_damage("is damaged");
  } catch (const InputError& error) {
    note_damage(error.what());
  }
}

SourceLines::Module& SourceLines::module(const LoggedModule& identity) {
  const auto [entry, added] = modules_.try_emplace(identity);
  if (added) entry->second.identity = identity;
  return entry->second;
}

const std::vector<SourceLine>& SourceLines::lines_at(Address address, std::string_view callee) {
  static const std::vector<SourceLine> unknown(1);
  auto& [module, offset] = address;
  if (const auto known = module->lines.find(offset); known != module->lines.end()) return known->second;
  if (!module->binary) module->binary = std::make_unique<DebugInfo>(module->identity);
  if (!module->binary->usable()) return unknown;
  grown_ = true;
  return module->lines[offset] = module->binary->lines_at(offset, callee);
}

const std::vector<SourceLine>& SourceLines::tail_calls_at(Address address, std::string_view callee) {
  static const std::vector<SourceLine> none;
  const auto& [module, offset] = address;
  const std::uint64_t key = offset | std::uint64_t{1} << (callee.empty() ? 61U : 62U);
  if (const auto known = module->lines.find(key); known != module->lines.end()) return known->second;
  const Frame caller{.module = module->identity.path, .file = lines_at(address, callee).back().file, .line = 1};
  // The binary is not opened for a recording that has stored its lines.
  if (!module->binary || !module->binary->usable() || (callee.empty() && !has_own_source(caller))) return none;
  return module->lines[key] = tail_calls_after(*module->binary, offset, callee);
}

Stack SourceLines::stack_of(const std::vector<Address>& addresses, std::string_view callee) {
  const bool has_lines = std::ranges::any_of(addresses, [&, function = callee](const Address& address) mutable {
    return !lines_at(address, std::exchange(function, {})).back().file.empty();
  });
  Stack stack;
  for (const Address& address : addresses) {
    const std::vector<SourceLine>& own = lines_at(address, "");
    const std::string_view called = stack.empty() ? callee : "";
    const std::vector<SourceLine>& tail_calls = tail_calls_at(address, called);
    std::vector<SourceLine> lines;
    if (!stack.empty()) lines = frames_before_function(tail_calls, stack.back().function);
    if (!called.empty() && has_lines) lines = frames_before_mpi(tail_calls, called);
    // The frame that the recorder added for a function without one gives way to the line of its jump.
    const bool is_replaced = !called.empty() && !lines.empty() && !tail_calls.front().function.empty() &&
                             tail_calls.front().function == own.back().function;
    if (!is_replaced) lines.insert(lines.end(), own.begin(), own.end());
    // A compiler may split a function in two.
    const auto is_same_function = [](const SourceLine& one, const SourceLine& other) {
      return !one.file.empty() && one.file == other.file && one.function == other.function;
    };
    lines.erase(std::unique(lines.begin(), lines.end(), is_same_function), lines.end());
    for (const SourceLine& line : lines) {
      stack.push_back({address.first->identity.path, address.second, line.function, line.file,
                       static_cast<std::uint32_t>(line.line)});
    }
  }
  read_sources(stack);
  const auto main = std::ranges::find(stack, "main", &Frame::function);
  const auto end = main != stack.end() ? main + 1 : std::ranges::find_if(stack, starts_program);
  const auto first = std::find_if_not(stack.begin(), end, is_binding_frame);
  return first != end ? Stack(first, end) : stack;
}

// Where libc has debugging information, that is slow to load, and its lines would pass for the program's.
void SourceLines::name_entry_point(Address address) {
  auto& [module, offset] = address;
  if (module->lines.contains(offset)) return;
  if (!module->symbols) module->symbols = std::make_unique<DebugInfo>(module->identity, DebugInfo::Depth::symbols);
  if (!module->symbols->usable()) return;
  grown_ = true;
  module->lines[offset] = module->symbols->lines_at(offset, {});
}

Stack SourceLines::stack_of(const LoggedStack& logged, const std::vector<LoggedModule>& modules) {
  std::vector<Address> addresses;
  for (const auto& [number, offset] : logged.frames) {
    if (number >= modules.size()) break;
    addresses.emplace_back(&module(modules[number]), offset);
    if (is_libc(modules[number].path)) name_entry_point(addresses.back());
  }
  Stack stack = stack_of(addresses, "");
  std::ranges::move(frames_of(logged.script), std::back_inserter(stack));
  return stack;
}

std::vector<DebugInfo::CompiledCall> SourceLines::calls_compiled_with(const Frame& frame) const {
  for (const auto& [identity, module] : modules_) {
    if (identity.path == frame.module && module.binary && module.binary->usable())
      return module.binary->calls_near(frame.offset, frame.file);
  }
  return {};
}

void SourceLines::read_sources(const Stack& stack) {
  for (const Frame& frame : stack) {
    if (!has_own_source(frame) || !sought_.try_emplace(frame.file, frame).second) continue;
    if (files_.contains(frame.file) || !is_source_of_its_binary(frame)) continue;
    try {
      const std::string text = read_text_file(frame.file);
      const SourceFlow flow(text, language_of(frame.file));
      files_[frame.file] = {frame.file, loops_in_source(text, frame.file), cache_fills_in_source(flow),
                            peers_in_source(flow)};
      std::ranges::copy(calls_of_some_ranks(flow), std::back_inserter(files_[frame.file].facts));
      std::ranges::copy(calls_with_settings(flow), std::back_inserter(files_[frame.file].facts));
      std::ranges::copy(occasional_lines(flow), std::back_inserter(files_[frame.file].facts));
      std::ranges::copy(merged_calls(flow, calls_compiled_with(frame)), std::back_inserter(files_[frame.file].facts));
      std::ranges::copy(with_blocks(flow), std::back_inserter(files_[frame.file].facts));
      std::ranges::copy(step_loops_in_source(text, frame.file), std::back_inserter(files_[frame.file].facts));
      grown_ = true;
    } catch (const InputError&) {
      continue;  // its loops are then inferred from the calls
    }
  }
}

void SourceLines::note_unrun_branches(const std::vector<Stack>& stacks) {
  std::vector<std::string> paths;
  std::set<std::string> modules;
  for (auto& [path, file] : files_) {
    const auto frame = sought_.find(path);
    if (frame == sought_.end() || !is_source_of_its_binary(frame->second)) continue;
    paths.push_back(path);
    modules.insert(frame->second.module);
    grown_ |=
        std::erase_if(file.facts, [](const LineFact& fact) { return fact.kind >= LineFact::Kind::will_acquire; }) > 0;
  }
  for (const ProgramText& program : texts_to_search(paths, modules)) {
    for (const auto& [path, facts] : facts_of_program(program, stacks)) {
      if (std::ranges::count(paths, path) == 0) continue;
      std::ranges::copy(facts, std::back_inserter(files_[path].facts));
      grown_ = true;
    }
  }
}

// Empty if the text is gone.
const std::vector<LoopExit>& SourceLines::exits_in(const SourceFile& file) {
  const auto [entry, is_new] = exits_.try_emplace(file.path);
  if (!is_new || file.loops.empty() || !is_source_of_its_binary(sought_.at(file.path))) return entry->second;
  try {
    const std::string text = read_text_file(file.path);
    if (loops_in_source(text, file.path) == file.loops) entry->second = exits_of_loops(text, file);
    grown_ = true;
  } catch (const InputError&) {
    return entry->second;
  }
  return entry->second;
}

// Code without source may hold a loop of its own, so a count in the loop around that code tells nothing.
LoopExit SourceLines::exit_of_loop_around(const Stack& stack, std::uint64_t repeats) {
  bool is_hidden = false;
  for (const Frame& frame : stack) {
    const auto file = files_.find(frame.file);
    if (!has_own_source(frame) || file == files_.end() || !sought_.contains(frame.file)) {
      is_hidden = true;
      continue;
    }
    const std::vector<SourceLoop>& loops = file->second.loops;
    const std::vector<LoopExit>& exits = exits_in(file->second);
    for (std::size_t at = loops.size(); at-- > 0;) {
      const bool is_too_short = loops[at].count != 0 && loops[at].count < repeats;
      if (!loops[at].holds(frame.line) || is_too_short) continue;
      return at < exits.size() && (!is_hidden || exits[at] == LoopExit::found) ? exits[at] : LoopExit::unknown;
    }
  }
  return LoopExit::unknown;
}

std::vector<SourceFile> SourceLines::sources() const {
  std::vector<SourceFile> sources;
  for (const auto& [path, file] : files_) {
    if (sought_.contains(path)) sources.push_back(file);
  }
  return sources;
}

bool SourceLines::store(const std::filesystem::path& folder) {
  std::vector<Gap> replaced;
  SourceLines source(folder, replaced);
  bool needs_exits = false;
  std::vector<Stack> stacks;
  std::set<LoggedSiteAddresses> seen;
  std::set<std::vector<SourceLine>> seen_scripts;
  for (const std::filesystem::path& log : list_logs(folder)) {
    const LoggedPlaces places = read_places(log);
    needs_exits |= places.can_poll_window;
    for (const LoggedSiteAddresses& site : places.sites) {
      if (!seen.insert(site).second) continue;
      const auto& [frames, callee] = site;
      std::vector<Address> addresses;
      for (const auto& [identity, offset] : frames) addresses.emplace_back(&source.module(identity), offset);
      stacks.push_back(source.stack_of(addresses, callee));
    }
    for (const LoggedStack& stack : places.stacks.threads) source.stack_of(stack, places.stacks.modules);
    for (const std::vector<SourceLine>& script : places.scripts) {
      if (seen_scripts.insert(script).second) source.read_sources(stacks.emplace_back(frames_of(script)));
    }
  }
  source.note_unrun_branches(stacks);
  std::vector<StoredExits> exits;
  for (const auto& [path, file] : source.files_) {
    if (!needs_exits || !source.sought_.contains(path)) continue;
    StoredExits& one = exits.emplace_back(path, StoredExits::second_type());
    for (const LoopExit exit : source.exits_in(file)) one.second.push_back(raw(exit));
  }
  if (!source.grown_) return true;
  std::vector<StoredModule> stored;
  for (const auto& [identity, module] : source.modules_) {
    stored.push_back({identity, {module.lines.begin(), module.lines.end()}});
  }
  std::vector<StoredSource> sources;
  std::vector<StoredFills> fills;
  std::vector<StoredFact> facts;
  for (const auto& [path, file] : source.files_) {
    StoredSource& one = sources.emplace_back(path, StoredSource::second_type());
    for (const SourceLoop& loop : file.loops) one.second.push_back({loop.first, loop.last, loop.count});
    StoredFills& its_fills = fills.emplace_back(path, StoredFills::second_type());
    for (const LineRange& fill : file.cache_fills) its_fills.second.emplace_back(fill.first, fill.last);
    for (const auto& [lines, kind] : file.facts) facts.push_back({path, lines.first, lines.last, raw(kind)});
  }
  return write_side_file(folder / lines_file,
                         encoded(stored) + encoded(sources) + encoded(fills) + encoded(facts) + encoded(exits));
}

}  // namespace mpirewind
