#include "traces/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <set>
#include <system_error>
#include <vector>

#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

namespace fs = std::filesystem;

// A writer that was started together with us may not have opened its end yet.
constexpr std::chrono::milliseconds pipe_patience = std::chrono::seconds(3);

// The same under every name of a file. Only a regular file has content to lose.
using FileIdentity = std::pair<dev_t, ino_t>;

std::optional<FileIdentity> identity_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

struct FilesInUse {
  std::set<FileIdentity> inputs;
  std::vector<fs::path> outputs;
};

FilesInUse& files_in_use() {
  static FilesInUse files;
  return files;
}

// Also if one would be a folder on the way to the other. A terminal or /dev/null takes any number of outputs.
bool outputs_collide(const fs::path& one, const fs::path& other) {
  if (std::error_code absent; is_character_file(one, absent)) return false;
  const fs::path left = real_path(one);
  const fs::path right = real_path(other);
  const auto [left_rest, right_rest] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
  return left_rest == left.end() || right_rest == right.end() ||
         (identity_of(left) && identity_of(left) == identity_of(right));
}

[[noreturn]] void refuse_overwriting(const fs::path& output) {
  throw InputError(fmt::format("{}: this is an input, so it will not be overwritten", printable(output.string())));
}

// Opening a device may wait or have effects, and few have an end.
bool is_refused_device(const fs::path& path) {
  std::error_code absent;
  const fs::path real = real_path(path);
  return is_block_file(path, absent) ||
         (is_character_file(path, absent) && real != "/dev/null" && real != real_path("/dev/stdin"));
}

// real_path() cannot tell where such a path will lead once its folders and files have been made.
void require_resolvable(const fs::path& output) {
  std::error_code absent;
  for (fs::path path = output; path.has_relative_path() && !exists(path, absent); path = path.parent_path()) {
    const bool is_link = is_symlink(path, absent);
    if (!is_link && path.filename() != "..") continue;
    throw InputError(fmt::format("{}: {} that does not exist; name the output by its real path",
                                 printable(output.string()),
                                 is_link ? "a symbolic link leads to a file" : "'..' follows a folder"));
  }
}

}  // namespace

fs::path real_path(const fs::path& path) {
  std::error_code nameless;  // as a pipe is
  const fs::path whole = absolute(path, nameless);
  const fs::path real = weakly_canonical(whole, nameless);
  return nameless ? whole : real.has_filename() ? real : real.parent_path();
}

void require_no_input(const fs::path& path) {
  require_resolvable(path);
  const std::optional<FileIdentity> identity = identity_of(path);
  if (identity && files_in_use().inputs.contains(*identity)) refuse_overwriting(path);
}

void reserve_output(const fs::path& path) {
  require_no_input(path);
  if (is_output(path)) throw InputError(fmt::format("two outputs cannot both go to {}", printable(path.string())));
  files_in_use().outputs.push_back(real_path(path));
}

void note_input(const fs::path& path) {
  const std::optional<FileIdentity> identity = identity_of(path);
  if (!identity) return;
  const std::vector<fs::path>& outputs = files_in_use().outputs;
  if (std::ranges::find(outputs, identity, identity_of) != outputs.end()) refuse_overwriting(path);
  files_in_use().inputs.insert(*identity);
}

bool is_output(const fs::path& path) {
  return std::ranges::any_of(files_in_use().outputs,
                             [&](const fs::path& output) { return outputs_collide(path, output); });
}

int open_nameless_file() {
  const char* folder = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  std::string path = std::string(folder != nullptr && *folder != '\0' ? folder : "/var/tmp") + "/mpirewind-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor >= 0) unlink(path.c_str());
  return descriptor;
}

bool may_file_reach(Bytes size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size.count <= limit.rlim_cur;
}

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  note_input(path_);
  std::error_code absent;
  regular_ = is_regular_file(path_, absent);
  if (!regular_ && is_refused_device(path_)) refuse("this is a device, and not a file or a pipe");
  has_had_writer_ = !is_fifo(path_, absent);
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor_ < 0) refuse_unreadable();
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::refuse(std::string_view cause) const {
  throw InputError(fmt::format("{}: {}", printable(path_.string()), cause));
}

void InputFile::refuse_unreadable() const { refuse("cannot read it: " + std::generic_category().message(errno)); }

// A pipe reads as ended before its first writer comes, but polls as ended only after one has gone.
bool InputFile::wait_for_writer() const {
  pollfd pipe{descriptor_, POLLIN, 0};
  return poll(&pipe, 1, static_cast<int>(pipe_patience.count())) > 0;
}

bool InputFile::fill(std::string& bytes, Bytes size) {
  std::string block(std::size_t{1} << 16, '\0');
  for (bool waited_in_vain = false; bytes.size() < size.count;) {
    const ssize_t got = read(descriptor_, block.data(), std::min(block.size(), size.count - bytes.size()));
    if (got == 0 && has_had_writer_) return false;
    if (got == 0) {
      if (waited_in_vain) refuse("this is a pipe, and no program has opened it for writing");
      has_had_writer_ = wait_for_writer();
      waited_in_vain = !has_had_writer_;
      continue;
    }
    has_had_writer_ = true;
    if (got > 0) {
      bytes.append(block, 0, static_cast<std::size_t>(got));
    } else if (pollfd slow{descriptor_, POLLIN, 0}; errno == EAGAIN) {
      poll(&slow, 1, -1);
    } else if (errno != EINTR) {
      refuse_unreadable();
    }
  }
  return true;
}

void InputFile::finish(std::string& bytes, Bytes size_max) {
  std::error_code sizeless;
  const std::uintmax_t size = regular_ ? file_size(path_, sizeless) : 0;
  if (sizeless || size <= size_max.count) {
    if (!sizeless) bytes.reserve(size);
    std::string beyond;
    if (!fill(bytes, size_max) || !fill(beyond, {1})) return;
  }
  refuse("the file is larger than the limit of " + format_bytes_rounded(size_max));
}

}  // namespace mpirewind
