#include "traces/recorder/call_sites.hpp"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <climits>
#include <span>

#include "traces/recorder/build_id.hpp"
#include "traces/recorder/linked_in.hpp"
#include "traces/recorder/stacks/machine_code.hpp"

namespace mpirewind::recorder {
namespace {

// Enough to get from the bottom of a multigrid cycle to main().
constexpr std::size_t site_frames_max = 96;
// Recursion can make any number of stacks. Past so many, a new one keeps only its innermost frames.
constexpr std::size_t whole_stacks_max = 16384;
constexpr std::size_t innermost_frames = 12;
constexpr std::size_t binding_frames_max = 4;
constexpr std::size_t cached_stacks_max = 16384;

std::string_view build_id_of(const dl_phdr_info& module) {
  for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
    if (const std::string_view id = build_id_in({notes, segment.p_memsz}, segment.p_align); !id.empty()) return id;
  }
  return {};
}

struct Unwinding {
  Word first_address;  // the frames before the one with this return address are the recorder's
  std::size_t count = 0;
  std::array<UnwoundFrame, binding_frames_max + site_frames_max + 1> frames{};
};

_Unwind_Reason_Code collect_frame(_Unwind_Context* context, void* progress) {
  auto& unwinding = *static_cast<Unwinding*>(progress);
  const Word address = _Unwind_GetIP(context);
  const Word stack = _Unwind_GetCFA(context);
  if (address == 0) return _URC_END_OF_STACK;
  if (unwinding.count == 0 && address != unwinding.first_address) return _URC_NO_REASON;
  const Word pointer = processor != Processor::other ? _Unwind_GetGR(context, frame_pointer) : 0;
  unwinding.frames[unwinding.count++] = {address, stack, pointer};
  return unwinding.count < unwinding.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Below main() and a thread's function lie only libc's frames and `_start`, which say nothing and cost checks.
void drop_start_up_frames(Unwinding& unwinding) {
  const auto in_libc = [&](std::size_t at) { return is_libc(module_at(unwinding.frames[at].return_address).path); };
  if (unwinding.count == unwinding.frames.size() || unwinding.count < 3 || !in_libc(unwinding.count - 2)) return;
  do {
    --unwinding.count;
  } while (unwinding.count > 1 && in_libc(unwinding.count - 1));
}

// A function that ends in `return MPI_Send(...)` jumps there. If it is another module's, only this process can tell
// which.
void add_function_that_left_no_frame(std::vector<Word>& addresses) {
  Memory memory;
  const Word callee = callee_before(addresses.front() + 1, memory);
  if (callee == 0 || kind_of_module_at(callee) != ModuleKind::program) return;
  const LoadedModule module = module_at(callee);
  if (*module.path != '\0' && module.bias != module_at(addresses.front()).bias)
    addresses.insert(addresses.begin(), callee);
}

}  // namespace

const std::string& executable_path() {
  static const std::string& path = *[] {
    auto* target = new std::string(PATH_MAX, '\0');  // never freed, since MPI may be called while the process exits
    target->resize(std::max<ssize_t>(readlink("/proc/self/exe", target->data(), target->size()), 0));
    return target;
  }();
  return path;
}

LoadedModule module_at(Word address) {
  std::pair<Word, LoadedModule> search{address, {}};
  const auto examine = [](dl_phdr_info* module, std::size_t, void* searching) {
    auto& [wanted, found] = *static_cast<std::pair<Word, LoadedModule>*>(searching);
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || wanted - module->dlpi_addr - segment.p_vaddr >= segment.p_memsz) continue;
      const char* path = module->dlpi_name[0] != '\0' ? module->dlpi_name : executable_path().c_str();
      found = {path, build_id_of(*module), module->dlpi_addr, module->dlpi_addr + segment.p_vaddr, segment.p_memsz};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(examine, &search);
  return search.second;
}

ModuleKind kind_of_module_at(Word address) {
  static const Word core = module_at(to_word(find_real("PMPI_Get_library_version"))).bias;
  static const Word ours = module_at(to_word(&module_at)).bias;
  const LoadedModule module = module_at(address);
  if (module.path == executable_path().c_str()) return ModuleKind::program;
  std::string_view name = module.path;
  name.remove_prefix(name.rfind('/') + 1);
  const auto begins = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
  };
  if (module.bias == core || module.bias == ours || begins({"mca_", "libmca_", "libopen-", "libopen_mpi"}))
    return ModuleKind::library;
  const bool binding =
      begins({"libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpifort", "libmpicxx", "libmpich", "libfmpich"});
  return binding ? ModuleKind::binding : ModuleKind::program;
}

CallSite& CallSites::find(Function function, const ScriptStack& stack) {
  auto lines = std::span(stack.lines).first(stack.depth);
  const auto make_key = [&] {
    script_key_ = bytes_of(function);
    for (const ScriptStack::Line& line : lines)
      script_key_.append(bytes_of(line.number)).append(line.function).append(line.file);
  };
  make_key();
  if (script_sites_.size() >= whole_stacks_max && !script_sites_.contains(script_key_)) {
    lines = lines.first(std::min(lines.size(), innermost_frames));
    make_key();
  }
  const auto [entry, added] = script_sites_.try_emplace(script_key_);
  CallSite& site = entry->second;
  if (!added) return site;
  site.function = function;
  constexpr std::size_t text_max = 1024;
  std::size_t size = 4 * number_size_max;
  for (const ScriptStack::Line& line : lines) {
    SourceLine kept{std::string(line.function).substr(0, text_max), std::string(line.file).substr(0, text_max),
                    static_cast<std::uint64_t>(std::max(line.number, 0))};
    size += kept.function.size() + kept.file.size() + 3 * number_size_max;
    if (size > place_size_max) break;
    site.script.push_back(std::move(kept));
  }
  return site;
}

[[gnu::noinline]] CallSite& CallSites::look_up(Function function, const void* frame) {
  std::uint64_t key = mix(record_at(frame).saved_return_address + index(function), to_word(frame));
  for (std::int32_t at = 0; (at = cached_at_.find(key)) != WordMap::missing;) {
    Cached& cached = cached_[at];
    if (cached.frame != frame || cached.function != function) {
      key = mix(key, 1);
    } else if (const StackCheck* differs = cached.first_difference()) {
      key = mix(key + 1, *differs->word);
    } else {
      last_ = last_->successor = &cached;
      return *cached.site;
    }
  }
  return unwind(function, frame, key);
}

CallSite& CallSites::unwind(Function function, const void* frame, std::uint64_t key) {
  Unwinding unwinding{.first_address = record_at(frame).return_address()};
  _Unwind_Backtrace(collect_frame, &unwinding);
  if (unwinding.count == 0)
    unwinding.frames[unwinding.count++] = {unwinding.first_address, to_word(frame) + sizeof(FrameRecord)};

  drop_start_up_frames(unwinding);
  const auto kind_at = [&](std::size_t at) {
    const Word call = unwinding.frames[at].return_address - 1;
    return is_linked_binding(call, function) ? ModuleKind::binding : kind_of_module_at(call);
  };
  std::size_t first = 0;
  while (first + 1 < unwinding.count && kind_at(first) == ModuleKind::binding) ++first;
  CallSite site{.function = function, .internal = kind_at(first) == ModuleKind::library, .through_binding = first > 0};
  std::size_t used = std::min(unwinding.count, first + (site.internal ? 1 : site_frames_max));
  for (std::size_t at = first; at < used; ++at) site.addresses.push_back(unwinding.frames[at].return_address - 1);
  if (sites_.size() >= whole_stacks_max && !sites_.contains({function, site.addresses})) {
    used = std::min(used, first + innermost_frames);
    site.addresses.resize(used - first);
  }

  const auto [entry, is_new] = sites_.try_emplace({function, site.addresses}, site);
  CallSite& found = entry->second;
  if (is_new && !site.internal) add_function_that_left_no_frame(found.addresses);
  if (cached_.size() == cached_stacks_max) {
    cached_.clear();
    cached_at_ = {};
    last_ = &cached_.emplace_back();
  }
  if (auto checks = checks_of(record_at(frame), std::span(unwinding.frames).first(used))) {
    cached_at_.set(key, static_cast<std::int32_t>(cached_.size()));
    Cached& cached = cached_.emplace_back();
    cached.frame = frame;
    cached.function = function;
    cached.site = &found;
    cached.checks = std::move(*checks);
  }
  return found;
}

}  // namespace mpirewind::recorder
