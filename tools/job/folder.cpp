#include "tools/job/folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>

#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/log/log.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/source_lines.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

namespace fs = std::filesystem;

std::string new_run_id(const Launch& launch) {
  if (launch.rank >= 0) return std::string(inside_launcher_prefix) + launch.launch;
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

fs::path claim_file(const Claim& claim) { return claim.folder / (std::string(claim_prefix) + claim.run); }

// A launcher may give two runs one name, and then only the log of an earlier process of this rank tells them apart.
bool is_ours(const Claim& claim, const Launch& launch) {
  if (list_claims(claim.folder) != std::vector{claim.run}) return false;
  const std::string own = fmt::format("{}.", launch.rank);
  return std::ranges::none_of(list_logs(claim.folder),
                              [&](const fs::path& log) { return log.filename().string().starts_with(own); });
}

// Names alone do not tell, since any folder may have a file that ends in .calls.
bool holds_recording(const fs::path& folder) {
  return !list_claims(folder).empty() ||
         std::ranges::any_of(list_logs(folder), [](const fs::path& log) { return read_log_header(log).has_value(); });
}

// Without `record`, the recorder puts its logs into any folder, where a file with the name of ours may be the user's.
bool has_foreign_lines(const fs::path& folder) {
  std::vector<Gap> damage;
  const SourceLines lines(folder, damage);
  return !damage.empty();
}

}  // namespace

bool Claim::stands() const {
  std::error_code unreadable;
  return fs::exists(claim_file(*this), unreadable);
}

void Claim::withdraw() const {
  std::error_code ignored;
  if (made_claim) fs::remove(claim_file(*this), ignored);
  if (made_claim && was_empty) fs::remove(folder / plan_file, ignored);
  if (made_folder) fs::remove(folder, ignored);
}

Claim claim_folder(const fs::path& folder, const Launch& launch, bool join) {
  if (folder.empty()) throw InputError("the name of the recording's folder is empty");
  Claim claim{.folder = fs::absolute(folder), .run = new_run_id(launch)};
  const auto refuse = [&](std::string_view cause) {
    if (std::error_code ignored; claim.made_claim) fs::remove(claim_file(claim), ignored);
    throw InputError(fmt::format("{} {}; name another folder, or remove it first", printable(folder.string()), cause));
  };
  std::error_code error;
  if (const auto status = fs::status(folder, error); fs::exists(status) && !fs::is_directory(status))
    refuse("is a file");
  claim.made_folder = fs::create_directories(folder, error);
  claim.was_empty = !error && fs::is_empty(folder, error);
  if (error) {
    claim.failure = error.message();
    return claim;
  }
  if (join && holds_recording(folder)) {
    if (has_foreign_lines(folder))
      refuse(fmt::format("has a file '{}' that is damaged or not a recording's", lines_file));
    if (const auto runs = list_claims(folder); !runs.empty()) claim.run = runs.front();
  } else if (!claim.was_empty && !is_ours(claim, launch)) {
    refuse(holds_recording(folder) ? "already holds a recording"
           : join                  ? "is not empty, and holds no recording to join"
                                   : "is not empty");
  }
  claim.made_claim = !fs::exists(claim_file(claim), error);
  if (!std::ofstream(claim_file(claim), std::ios::app)) {
    claim.failure = std::strerror(errno);
    return claim;
  }
  // Of two that found it empty, the later one sees both claims.
  if (!join && list_claims(folder).size() > 1 && launch.rank < 0) refuse("is being taken by another recording");
  return claim;
}

void keep_out_of_recordings(const fs::path& output, const fs::path& planned) {
  const fs::path future = planned.empty() ? planned : real_path(planned);
  const auto refuse = [&](std::string_view cause) {
    throw InputError(fmt::format("{}: {}; give the output another name", printable(output.string()), cause));
  };
  const fs::path real = real_path(output);
  if (std::mismatch(real.begin(), real.end(), future.begin(), future.end()).first == real.end() && !future.empty())
    refuse("the recording's folder will be there");
  for (fs::path path = real; path.has_relative_path(); path = path.parent_path()) {
    if (std::error_code absent; !is_recording_file_name(path.filename().string()) || is_directory(path, absent))
      continue;
    if (path.parent_path() == future || holds_recording(path.parent_path()))
      refuse("this name belongs to the recording");
  }
}

}  // namespace mpirewind
