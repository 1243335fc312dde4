// The files that this process reads and writes. Inputs name further inputs, as a library names the one that it extends,
// so no command can list its own. It reserves its outputs before it reads anything, and each file is compared with
// those as it is opened.
#pragma once

#include <filesystem>
#include <string>

#include "traces/units.hpp"

namespace mpirewind {

// Absolute, and without symbolic links as far as it exists.
std::filesystem::path real_path(const std::filesystem::path& path);

// These throw InputError if the file, under any name, would be both read and written, or written twice.
// An output is also refused if a symbolic link or a ".." in its path leads through something that does not exist.
void reserve_output(const std::filesystem::path& path);
void note_input(const std::filesystem::path& path);
// For an output whose name is known only once the inputs have been read.
void require_no_input(const std::filesystem::path& path);

bool is_output(const std::filesystem::path& path);

// A temporary file that goes with its descriptor, in TMPDIR or else /var/tmp, since /tmp is often memory itself.
// Returns -1 if none can be made.
int open_nameless_file();
// Whether `ulimit -f` allows it. Going further would end the process by SIGXFSZ.
bool may_file_reach(Bytes size);

// A file or a pipe. A device is refused, and so is a named pipe that no program opens for writing.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  // Otherwise it can be read only once, and may have no end.
  bool is_regular() const { return regular_; }

  // Reads on until `bytes` has this size. False if the file ends first.
  bool fill(std::string& bytes, Bytes size);
  // Reads on to the end. Throws InputError if `bytes` would grow past `size_max`.
  void finish(std::string& bytes, Bytes size_max);

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  [[noreturn]] void refuse_unreadable() const;
  bool wait_for_writer() const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  bool regular_ = false;
  bool has_had_writer_ = true;
};

}  // namespace mpirewind
