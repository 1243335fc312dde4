#include "traces/recorder/call_sites.hpp"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <climits>
#include <span>

#include "traces/recorder/build_id.hpp"

namespace mpirewind::recorder {
namespace {

// Enough to get from the bottom of a multigrid cycle to main().
constexpr std::size_t site_frames_max = 96;
// Recursion can make any number of stacks. Past so many, a new one keeps only its innermost frames.
constexpr std::size_t whole_stacks_max = 16384;
constexpr std::size_t innermost_frames = 12;
constexpr std::size_t binding_frames_max = 4;
constexpr std::size_t cached_stacks_max = 16384;

#ifdef __x86_64__
constexpr bool knows_frame_layout = true;
#else
constexpr bool knows_frame_layout = false;
#endif

std::string_view build_id_of(const dl_phdr_info& module) {
  for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
    if (const std::string_view id = build_id_in({notes, segment.p_memsz}, segment.p_align); !id.empty()) return id;
  }
  return {};
}

struct UnwoundFrame {
  Word return_address;  // into this frame's function
  Word stack;           // its stack pointer at that call, just above where the return address lies
  Word frame_pointer;
};

struct Unwinding {
  Word first_stack;
  std::size_t count = 0;
  std::array<UnwoundFrame, binding_frames_max + site_frames_max + 1> frames{};
};

_Unwind_Reason_Code collect_frame(_Unwind_Context* context, void* progress) {
  constexpr int frame_pointer_register = 6;
  auto& unwinding = *static_cast<Unwinding*>(progress);
  const Word address = _Unwind_GetIP(context);
  const Word stack = _Unwind_GetCFA(context);
  if (address == 0) return _URC_END_OF_STACK;
  if (unwinding.count == 0 && address != reinterpret_cast<const Word*>(unwinding.first_stack)[-1])
    return _URC_NO_REASON;
  const Word frame_pointer = knows_frame_layout ? _Unwind_GetGR(context, frame_pointer_register) : 0;
  unwinding.frames[unwinding.count++] = {address, stack, frame_pointer};
  return unwinding.count < unwinding.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Below main() and a thread's function lie only libc's frames and `_start`, which say nothing and cost checks.
void drop_start_up_frames(Unwinding& unwinding) {
  const auto is_libc = [&](std::size_t at) {
    return std::strstr(module_at(unwinding.frames[at].return_address).path, "/libc.so") != nullptr;
  };
  if (unwinding.count == unwinding.frames.size() || unwinding.count < 3 || !is_libc(unwinding.count - 2)) return;
  do {
    --unwinding.count;
  } while (unwinding.count > 1 && is_libc(unwinding.count - 1));
}

// The words on which the first `used` frames rest, or false if the stack is not laid out as expected.
bool list_checks(const Unwinding& unwinding, std::size_t used, std::vector<CallSites::Check>& checks) {
  constexpr Word realignment_max = 96;
  const auto* saved_pointer = reinterpret_cast<const Word*>(unwinding.first_stack) - 2;
  for (std::size_t at = 0; at < used; ++at) {
    const UnwoundFrame& frame = unwinding.frames[at];
    const auto* slot = reinterpret_cast<const Word*>(frame.stack) - 1;
    if (*slot != frame.return_address) return false;
    checks.push_back({slot, frame.return_address});
    if (at + 1 == used) break;
    // The frame inside this one has changed the register, so it pushed the old value.
    if (at > 0 && frame.frame_pointer != unwinding.frames[at - 1].frame_pointer) {
      const auto* lowest = std::max(slot - 16, reinterpret_cast<const Word*>(unwinding.frames[at - 1].stack));
      for (saved_pointer = slot - 1; saved_pointer > lowest && *saved_pointer != frame.frame_pointer;) --saved_pointer;
    }
    if (unwinding.frames[at + 1].stack - frame.frame_pointer > realignment_max) continue;
    if (*saved_pointer != frame.frame_pointer) return false;
    checks.push_back({saved_pointer, frame.frame_pointer});
  }
  return true;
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
  std::uint64_t key = mix(static_cast<const Word*>(frame)[1] + index(function), to_word(frame));
  for (std::int32_t at = 0; (at = cached_at_.find(key)) != WordMap::missing;) {
    Cached& cached = cached_[at];
    if (cached.frame != frame || cached.function != function) {
      key = mix(key, 1);
    } else if (const Check* differs = cached.first_difference()) {
      key = mix(key + 1, *differs->word);
    } else {
      last_ = last_->successor = &cached;
      return *cached.site;
    }
  }
  return unwind(function, frame, key);
}

CallSite& CallSites::unwind(Function function, const void* frame, std::uint64_t key) {
  Unwinding unwinding{.first_stack = to_word(frame) + 2 * sizeof(Word)};
  _Unwind_Backtrace(collect_frame, &unwinding);
  if (unwinding.count == 0)
    unwinding.frames[unwinding.count++] = {static_cast<const Word*>(frame)[1], unwinding.first_stack};

  drop_start_up_frames(unwinding);
  const auto kind_at = [&](std::size_t at) { return kind_of_module_at(unwinding.frames[at].return_address - 1); };
  std::size_t first = 0;
  while (first + 1 < unwinding.count && kind_at(first) == ModuleKind::binding) ++first;
  CallSite site{.function = function, .internal = kind_at(first) == ModuleKind::library, .through_binding = first > 0};
  std::size_t used = std::min(unwinding.count, first + (site.internal ? 1 : site_frames_max));
  for (std::size_t at = first; at < used; ++at) site.addresses.push_back(unwinding.frames[at].return_address - 1);
  if (sites_.size() >= whole_stacks_max && !sites_.contains({function, site.addresses})) {
    used = std::min(used, first + innermost_frames);
    site.addresses.resize(used - first);
  }

  CallSite& found = sites_.try_emplace({function, site.addresses}, site).first->second;
  if (cached_.size() == cached_stacks_max) {
    cached_.clear();
    cached_at_ = {};
    last_ = &cached_.emplace_back();
  }
  if (std::vector<Check> checks; knows_frame_layout && list_checks(unwinding, used, checks)) {
    cached_at_.set(key, static_cast<std::int32_t>(cached_.size()));
    Cached& cached = cached_.emplace_back();
    cached.frame = frame;
    cached.function = function;
    cached.site = &found;
    cached.checks = std::move(checks);
  }
  return found;
}

}  // namespace mpirewind::recorder
