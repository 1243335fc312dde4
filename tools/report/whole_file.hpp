// Writing a file so that a failure costs nothing that was there.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>

namespace mpirewind {

using StreamWriter = std::function<void(std::ostream&)>;

// Throws std::system_error, with this name, if anything was lost.
void write_stream(std::ostream& out, const std::filesystem::path& name, const StreamWriter& write);

// A file or folder that takes its name only once it is whole.
class Unfinished {
 public:
  explicit Unfinished(const std::filesystem::path& target);
  Unfinished(const Unfinished&) = delete;
  Unfinished& operator=(const Unfinished&) = delete;
  ~Unfinished();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// "-" is standard output.
void write_whole_file(const std::filesystem::path& path, const StreamWriter& write);

}  // namespace mpirewind
