#include "traces/recorder/stacks/python_threads.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "traces/log/traffic.hpp"
#include "traces/recorder/python.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {

// Offsets of fields on 64-bit Linux, from each release's headers.
struct PythonLayout {
  unsigned minor_version;
  Word thread_id;                       // PyThreadState::native_thread_id
  Word thread_frame;                    // its current_frame, or up to 3.12 its cframe
  std::optional<Word> c_frame_current;  // _PyCFrame::current_frame
  Word frame_code;                      // _PyInterpreterFrame::f_code or f_executable
  Word frame_previous;                  // its previous
  Word frame_owner;                     // its owner
  Word code_first_line;                 // PyCodeObject::co_firstlineno
  Word code_instructions;               // its co_code_adaptive
  Word ascii_text;                      // the size of PyASCIIObject
  Word other_text;                      // and of PyCompactUnicodeObject
};

namespace {

constexpr std::array<PythonLayout, 4> python_layouts{{
    {11, 160, 56, 8, 32, 48, 69, 72, 184, 48, 72},
    {12, 144, 56, 0, 0, 8, 70, 68, 192, 40, 56},
    {13, 160, 72, std::nullopt, 0, 8, 70, 68, 200, 40, 56},
    {14, 160, 72, std::nullopt, 0, 8, 74, 68, 208, 40, 56},
}};

// The same in all of them.
namespace python_field {
constexpr Word thread_previous = 0;
constexpr Word thread_next = 8;
constexpr Word frame_instruction = 56;
constexpr Word code_file = 112;
constexpr Word code_name = 120;
constexpr Word code_qualified_name = 128;
constexpr Word code_line_table = 136;
constexpr Word type = 8;
constexpr Word length = 16;
constexpr Word text_state = 32;
constexpr Word bytes_content = 32;
}  // namespace python_field

constexpr int python_frames_max = 64;
constexpr std::uint8_t first_owner_in_c = 3;
constexpr Word tag_bits = 3;

std::string python_text(Word object, const PythonLayout& layout, Memory& memory) {
  constexpr Word length_max = 256;
  constexpr unsigned compact = 0x20;
  constexpr unsigned ascii = 0x40;
  const unsigned bits = memory.at<std::uint8_t>(object + python_field::text_state);
  const Word width = bits >> 2U & 7U;
  if ((bits & compact) == 0 || width > sizeof(char32_t)) return {};
  const Word start = object + ((bits & ascii) != 0 ? layout.ascii_text : layout.other_text);
  std::string text;
  for (Word nth = 0; nth < std::min(memory.at(object + python_field::length), length_max); ++nth) {
    std::uint32_t letter = 0;
    memory.bytes(start + nth * width, width).copy(reinterpret_cast<char*>(&letter), width);
    unsigned trailing = letter < 0x80 ? 0 : letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;  // bytes, in UTF-8
    text += static_cast<char>((trailing == 0 ? 0 : 0xff80U >> trailing) | letter >> 6 * trailing);
    while (trailing-- > 0) text += static_cast<char>(0x80U | (letter >> 6 * trailing & 0x3fU));
  }
  return text;
}

// An entry of the table starts with the only one of its bytes that has the high bit set. That holds its form, and the
// number of code units that it covers (CPython, Objects/locations.md).
std::int64_t lines_before(std::string_view table, Word unit) {
  constexpr unsigned same_line_form = 10;  // the next two advance by one line and by two
  constexpr unsigned no_columns_form = 13;
  constexpr unsigned long_form = 14;
  std::int64_t lines = 0;
  Word covered = 0;
  for (std::size_t at = 0; at < table.size() && covered <= unit; ++at) {
    const auto first = static_cast<unsigned char>(table[at]);
    if (first < 0x80) continue;
    covered += (first & 7U) + 1;
    const unsigned form = first >> 3U & 15U;
    if (form >= same_line_form && form < no_columns_form) lines += form - same_line_form;
    if (form != no_columns_form && form != long_form) continue;
    std::int64_t folded = 0;
    for (unsigned shift = 0; shift < 32 && ++at < table.size(); shift += 6) {
      folded |= std::int64_t{table[at] & 0x3f} << shift;
      if ((table[at] & 0x40) == 0) break;
    }
    lines += (folded & 1) != 0 ? -(folded >> 1) : folded >> 1;
  }
  return lines;
}

SourceLine python_line(Word frame, Word code, const PythonLayout& layout, Memory& memory) {
  constexpr Word table_size_max = 1 << 20;
  const Word table = memory.at(code + python_field::code_line_table);
  const Word size = std::min(memory.at(table + python_field::length), table_size_max);
  const Word start = code + layout.code_instructions;
  const Word unit = (std::max(memory.at(frame + python_field::frame_instruction), start) - start) / 2;
  const std::int64_t line = memory.at<std::int32_t>(code + layout.code_first_line) +
                            lines_before(memory.bytes(table + python_field::bytes_content, size), unit);
  std::string name = python_text(memory.at(code + python_field::code_name), layout, memory);
  if (is_test_name(name)) name = python_text(memory.at(code + python_field::code_qualified_name), layout, memory);
  return {std::move(name), python_text(memory.at(code + python_field::code_file), layout, memory),
          static_cast<std::uint64_t>(std::max<std::int64_t>(line, 0))};
}

}  // namespace

PythonThreads PythonThreads::find() {
  const auto* version = static_cast<const unsigned long*>(dlsym(RTLD_DEFAULT, "Py_Version"));
  void* const own_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  PythonThreads found;
  found.code_type_ = to_word(dlsym(RTLD_DEFAULT, "PyCode_Type"));
  found.interpreter_ = to_word(own_state);
  found.is_initialised_ = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  found.holds_lock_ = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Check"));
  const bool is_free_threaded = dlsym(RTLD_DEFAULT, "_Py_DecRefShared") != nullptr;
  dlerror();
  if (is_free_threaded || found.is_initialised_ == nullptr || found.holds_lock_ == nullptr) return {};
  if (version == nullptr || own_state == nullptr || *version >> 24U != 3) return {};
  const auto* layout = std::ranges::find(python_layouts, *version >> 16U & 0xffU, &PythonLayout::minor_version);
  if (layout == python_layouts.end()) return {};
  found.layout_ = layout;
  found.known_state_ = reinterpret_cast<Word (*)()>(own_state)();
  found.main_state_ = this_thread_id() == getpid() ? found.known_state_ : 0;
  return found;
}

Word PythonThreads::state_of(pid_t thread, Memory& memory) const {
  constexpr int threads_max = 1024;
  for (const Word link : {python_field::thread_previous, python_field::thread_next}) {
    Word candidate = known_state_;
    for (int seen = 0; candidate != 0 && seen < threads_max; ++seen, candidate = memory.at(candidate + link)) {
      if (std::cmp_equal(memory.at(candidate + layout_->thread_id), thread)) return candidate;
    }
  }
  return 0;
}

std::vector<SourceLine> PythonThreads::stack_of(pid_t thread, Memory& memory) const {
  return stack_at(state_of(thread, memory), memory);
}

Word PythonThreads::own_state() const {
  return is_initialised_() != 0 ? reinterpret_cast<Word (*)()>(interpreter_)() : 0;
}

// The main thread, as it ends the interpreter, frees the frames of all others, but not while one of them holds the
// lock. Code that has run may be freed, and other code put in its place, so the address of the code alone would not do.
std::optional<std::uint64_t> PythonThreads::digest_of_own_stack(Word thread_state) const {
  if (thread_state != main_state_ && holds_lock_() == 0) return std::nullopt;
  const auto word_at = [](Word address) { return *reinterpret_cast<const Word*>(address); };
  std::uint64_t digest = 1;
  Word frame = word_at(thread_state + layout_->thread_frame);
  if (const auto current = layout_->c_frame_current) frame = word_at(frame + *current);
  for (int seen = 0; frame != 0 && seen < python_frames_max; ++seen, frame = word_at(frame + layout_->frame_previous)) {
    if (*reinterpret_cast<const std::uint8_t*>(frame + layout_->frame_owner) >= first_owner_in_c) continue;
    const Word code = word_at(frame + layout_->frame_code) & ~tag_bits;
    digest =
        mix(mix(digest, word_at(frame + python_field::frame_instruction)), word_at(code + python_field::code_file));
    digest = mix(mix(digest, word_at(code + python_field::code_line_table)), word_at(code + python_field::code_name));
  }
  return digest;
}

std::vector<SourceLine> PythonThreads::stack_at(Word thread_state, Memory& memory) const {
  std::vector<SourceLine> lines;
  if (thread_state == 0) return lines;
  Word frame = memory.at(thread_state + layout_->thread_frame);
  if (const auto current = layout_->c_frame_current) frame = memory.at(frame + *current);
  for (int seen = 0; frame != 0 && seen < python_frames_max;
       ++seen, frame = memory.at(frame + layout_->frame_previous)) {
    if (memory.at<std::uint8_t>(frame + layout_->frame_owner) >= first_owner_in_c) continue;
    const Word code = memory.at(frame + layout_->frame_code) & ~tag_bits;
    // The thread has run on, and what lies here now may be the program's data.
    if (memory.at(code + python_field::type) != code_type_) break;
    SourceLine line = python_line(frame, code, *layout_, memory);
    if (!line.file.starts_with("<frozen ")) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace mpirewind::recorder
