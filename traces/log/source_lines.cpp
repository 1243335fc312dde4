#include "traces/log/source_lines.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "traces/log/file_names.hpp"
#include "traces/log/log.hpp"
#include "traces/log/side_file.hpp"

namespace mpirewind {
namespace {

using StoredModule = std::pair<LoggedModule, std::vector<std::pair<std::uint64_t, std::vector<SourceLine>>>>;

// The C++ binding lies in MPI's headers, and so in the program's own binary.
bool is_binding_frame(const Frame& frame) { return frame.function.starts_with("MPI::"); }

bool starts_program(const Frame& frame) {
  return frame.function.starts_with("__libc_start") || frame.function == "_start" || frame.function == "start_thread";
}

}  // namespace

SourceLines::SourceLines(const std::filesystem::path& folder, std::vector<Gap>& gaps) {
  std::error_code unreadable;
  if (!std::filesystem::exists(folder / lines_file, unreadable)) return;
  try {
    for (const auto& [identity, lines] : read_side_record<std::vector<StoredModule>>(folder / lines_file)) {
      module(identity).lines = {lines.begin(), lines.end()};
    }
  } catch (const InputError& error) {
    gaps.push_back({.cause = fmt::format("the file '{}', which holds the source lines, {}", lines_file, error.what())});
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

Stack SourceLines::stack_of(const std::vector<Address>& addresses, std::string_view callee) {
  Stack stack;
  for (const Address& address : addresses) {
    for (const SourceLine& line : lines_at(address, std::exchange(callee, {}))) {
      stack.push_back({address.first->identity.path, address.second, line.function, line.file,
                       static_cast<std::uint32_t>(line.line)});
    }
  }
  const auto main = std::ranges::find(stack, "main", &Frame::function);
  const auto end = main != stack.end() ? main + 1 : std::ranges::find_if(stack, starts_program);
  const auto first = std::find_if_not(stack.begin(), end, is_binding_frame);
  return first != end ? Stack(first, end) : stack;
}

bool SourceLines::store(const std::filesystem::path& folder) {
  std::vector<Gap> replaced;
  SourceLines source(folder, replaced);
  for (const std::filesystem::path& log : list_logs(folder)) {
    for (const auto& [identity, offset, callee] : read_addresses(log))
      source.lines_at({&source.module(identity), offset}, callee);
  }
  if (!source.grown_) return true;
  std::vector<StoredModule> stored;
  for (const auto& [identity, module] : source.modules_) {
    stored.push_back({identity, {module.lines.begin(), module.lines.end()}});
  }
  return write_side_file(folder / lines_file, encoded(stored));
}

}  // namespace mpirewind
