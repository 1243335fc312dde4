#include "traces/recorder/python.hpp"

#include <dlfcn.h>

#include "traces/recorder/call_sites.hpp"

namespace mpirewind::recorder {
namespace {

// Of the C interface of Python 3.9 and later.
constexpr std::array python_names{
    "Py_IsInitialized", "PyGILState_Ensure", "PyGILState_Release",        "PyErr_Fetch", "PyErr_Restore",
    "PyEval_GetFrame",  "PyFrame_GetBack",   "PyFrame_GetCode",           "Py_DecRef",   "PyFrame_GetLineNumber",
    "PyObject_GetAttr", "PyUnicode_AsUTF8",  "PyUnicode_InternFromString"};
std::array<std::atomic<Word (*)(Word, Word, Word)>, python_names.size()> python_entries{};

template <SymbolName name>
Word python(Word first = 0, Word second = 0, Word third = 0) {
  constexpr std::size_t place =
      std::ranges::find(python_names, std::string_view(name.text.data())) - python_names.begin();
  static_assert(place < python_names.size());
  return python_entries[place].load(std::memory_order_relaxed)(first, second, third);
}

// The code object keeps the text alive.
template <SymbolName attribute>
const char* text_of(Word code) {
  static std::atomic<Word> key = 0;
  if (key == 0) key = python<"PyUnicode_InternFromString">(to_word(attribute.text.data()));
  const Word value = key != 0 ? python<"PyObject_GetAttr">(code, key) : 0;
  const Word text = value != 0 ? python<"PyUnicode_AsUTF8">(value) : 0;
  python<"Py_DecRef">(value);
  return text != 0 ? reinterpret_cast<const char*>(text) : "";
}

// Before Python 3.11, code has no qualified name. The error that says so is dropped with any other.
const char* function_of(Word code) {
  const char* const name = text_of<"co_name">(code);
  const char* const qualified = is_test_name(name) ? text_of<"co_qualname">(code) : "";
  if (is_test_name(name)) python<"PyErr_Restore">();
  return *qualified != '\0' ? qualified : name;
}

// False if it is pytest's.
bool add_frame(ScriptStack& stack, Word frame) {
  const Word code = python<"PyFrame_GetCode">(frame);
  const char* const file = text_of<"co_filename">(code);
  if (!std::string_view(file).starts_with("<frozen ")) {  // the machinery of `import`
    stack.lines[stack.depth++] = {function_of(code), file, static_cast<int>(python<"PyFrame_GetLineNumber">(frame))};
  }
  const bool is_runner = is_test_runner(file);
  python<"Py_DecRef">(code);
  return !is_runner;
}

}  // namespace

void look_for_mpi4py(Word caller) {
  const LoadedModule module = module_at(caller);
  if (mpi4py_size != 0 || std::strstr(module.path, "/mpi4py/MPI.") == nullptr) return;
  for (std::size_t at = 0; at < python_names.size(); ++at) {
    void* const entry = dlsym(RTLD_DEFAULT, python_names[at]);
    if (entry == nullptr) return static_cast<void>(dlerror());
    python_entries[at] = reinterpret_cast<Word (*)(Word, Word, Word)>(entry);
  }
  mpi4py_start = module.segment_start;
  mpi4py_size = module.segment_size;
}

void read_script_stack(ScriptStack& stack) {
  stack.depth = 0;
  if (static_cast<int>(python<"Py_IsInitialized">()) == 0) return;
  const Word held = python<"PyGILState_Ensure">();
  std::array<Word, 3> exception{};
  python<"PyErr_Fetch">(to_word(exception.data()), to_word(&exception[1]), to_word(&exception[2]));
  Word owned = 0;
  for (Word frame = python<"PyEval_GetFrame">(); frame != 0 && stack.depth < stack.lines.size();) {
    if (!add_frame(stack, frame)) break;
    frame = python<"PyFrame_GetBack">(frame);
    python<"Py_DecRef">(std::exchange(owned, frame));
  }
  python<"Py_DecRef">(owned);
  python<"PyErr_Restore">(exception[0], exception[1], exception[2]);
  python<"PyGILState_Release">(held);
}

}  // namespace mpirewind::recorder
