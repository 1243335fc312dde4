#include "tools/job/folder.hpp"

#include <fmt/core.h>

#include <cstring>
#include <fstream>
#include <random>

#include "traces/error.hpp"
#include "traces/log/log.hpp"
#include "traces/log/notes.hpp"
#include "traces/log/recording.hpp"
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

}  // namespace

void Claim::withdraw() const {
  std::error_code ignored;
  if (made_claim) fs::remove(claim_file(*this), ignored);
  if (made_claim) fs::remove(folder / plan_file, ignored);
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
  const bool empty = !error && fs::is_empty(folder, error);
  if (error) {
    claim.failure = error.message();
    return claim;
  }
  if (join && is_recording(folder)) {
    if (const auto runs = list_claims(folder); !runs.empty()) claim.run = runs.front();
  } else if (!empty && !is_ours(claim, launch)) {
    refuse(is_recording(folder) ? "already holds a recording" : "is not empty");
  }
  claim.made_claim = !fs::exists(claim_file(claim), error);
  if (!std::ofstream(claim_file(claim))) {
    claim.failure = std::strerror(errno);
    return claim;
  }
  // Of two that found it empty, the later one sees both claims.
  if (!join && list_claims(folder).size() > 1 && launch.rank < 0) refuse("is being taken by another recording");
  return claim;
}

}  // namespace mpirewind
