#include "traces/frames.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

// The part of a path that follows a folder, up to the next slash or dot.
std::optional<std::string_view> name_under(std::string_view path, std::string_view folder) {
  const std::size_t found = path.rfind(folder);
  if (found == std::string_view::npos) return std::nullopt;
  path.remove_prefix(found + folder.size());
  return path.substr(0, path.find_first_of("/."));
}

// The package whose headers or scripts hold this file.
std::optional<std::string_view> package_of(std::string_view file) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/", "/usr/include/", "/usr/local/include/"}) {
    if (const auto name = name_under(file, folder)) return name;
  }
  return std::nullopt;
}

bool is_in_standard_library(std::string_view file) {
  return file.starts_with("/usr/lib/") || (file.ends_with(".py") && name_under(file, "/lib/python3"));
}

// Such a library is nobody's own, though its debugging information may be installed too.
bool is_installed_library(std::string_view module) {
  constexpr std::array prefixes{"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/lib"};
  return is_shared_library(module) &&
         (std::ranges::any_of(prefixes, [&](const char* prefix) { return module.starts_with(prefix); }) ||
          name_under(module, "/opt/spack/") || package_of(module));
}

bool is_interpreter(const Frame& frame) {
  return file_name(frame.module).starts_with("python") || file_name(frame.module).starts_with("libpython");
}

}  // namespace

bool is_shared_library(std::string_view module) { return file_name(module).find(".so") != std::string_view::npos; }

bool has_own_source(const Frame& frame) {
  return !frame.file.empty() && frame.line > 0 && !package_of(frame.file) && !is_in_standard_library(frame.file) &&
         !is_installed_library(frame.module);
}

bool lacks_only_line(const Frame& frame) {
  return frame.line == 0 && !frame.file.empty() &&
         has_own_source({.module = frame.module, .file = frame.file, .line = 1});
}

bool is_script(const Stack& stack) { return !stack.empty() && stack.front().file.ends_with(".py"); }

const Frame* library_entry(const Stack& stack) {
  const auto own =
      std::ranges::find_if(stack, [](const Frame& frame) { return has_own_source(frame) || lacks_only_line(frame); });
  if (own == stack.end() || own == stack.begin()) return nullptr;
  // The functions of a Python extension have no symbols, and what they call has.
  const auto named = std::find_if(std::make_reverse_iterator(own), stack.rend(),
                                  [](const Frame& frame) { return !frame.function.empty(); });
  return own->module.empty() && named != stack.rend() ? &*named : &*std::prev(own);
}

const Frame* shown_frame(const Stack& stack) {
  auto found = std::ranges::find_if(stack, has_own_source);
  if (found == stack.end()) {
    // The C library's start-up code is named in every stack, and says nothing about this one.
    found = std::ranges::find_if(stack, [](const Frame& frame) {
      return !frame.function.empty() && !frame.function.starts_with("__libc_") && frame.function != "_start";
    });
  }
  if (found == stack.end()) found = stack.begin();
  return stack.empty() ? nullptr : &*found;
}

std::string dependency_of(const Frame& frame) {
  constexpr std::array runtimes{"libc",   "libpthread", "libstdc++", "libgfortran", "libgomp",
                                "libomp", "libiomp5",   "c++",       "libffi"};
  if (has_own_source(frame) || lacks_only_line(frame) || is_interpreter(frame)) return "";
  const std::string_view library = file_name(frame.module);
  const std::string_view name = is_shared_library(frame.module)
                                    ? package_of(frame.module).value_or(library.substr(0, library.find_first_of(".-")))
                                    : package_of(frame.file).value_or("");
  return std::ranges::count(runtimes, name) > 0 ? "" : std::string(name);
}

LibraryCall library_call_of(const Stack& stack) {
  if (stack.empty()) return {};
  // A library that is linked into the program shows only by its lack of lines.
  const Frame* const linked = library_entry(stack);
  if (dependency_of(stack.front()).empty()) {
    const bool is_linked_in = linked != nullptr && stack.front().file.empty() && !linked->function.empty() &&
                              stack.front().module == linked[1].module && linked->module == linked[1].module;
    return is_linked_in ? LibraryCall{linked + 1, linked} : LibraryCall();
  }
  const auto is_programs = [](const Frame& frame) {
    return !frame.module.empty() && !is_shared_library(frame.module) && frame.file.empty() && !is_interpreter(frame);
  };
  auto caller = std::ranges::find_if(stack, has_own_source);
  if (caller == stack.end()) caller = std::ranges::find_if(stack, is_programs);
  if (caller == stack.end()) return {};
  const auto entry = std::find_if(std::make_reverse_iterator(caller), stack.rend(),
                                  [](const Frame& frame) { return !dependency_of(frame).empty(); });
  return {&*caller, &*entry};
}

const Frame* test_frame(const Stack& stack) {
  const auto runner =
      std::ranges::find_if(stack, [](const Frame& frame) { return package_of(frame.file) == "_pytest"; });
  const auto test = std::find_if(std::make_reverse_iterator(runner), stack.rend(), has_own_source);
  return runner == stack.end() || test == stack.rend() ? nullptr : &*test;
}

}  // namespace mpirewind
