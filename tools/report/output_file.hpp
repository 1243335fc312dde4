// A file that the user asked for, where "-" is standard output.
#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace mpirewind {

bool is_standard_output(const std::filesystem::path& path);

// Makes the file's folder, and throws InputError if the file could not be written. A long search should not end in
// that.
void prepare_output(const std::filesystem::path& path);

class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);

  void write(std::string_view text);
  // Throws InputError if anything was lost.
  void close();

 private:
  std::ostream& stream();

  std::filesystem::path path_;
  std::ofstream file_;
};

void write_output(const std::filesystem::path& path, std::string_view content);

}  // namespace mpirewind
