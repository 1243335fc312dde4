#include "traces/recorder/plan_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <functional>

#include "traces/log/launcher.hpp"
#include "traces/log/records.hpp"

namespace mpirewind::recorder {
namespace {

// Jobs are numbered in the order in which they start. The first process of each claims the next link in the folder.
std::uint64_t claim_job_number(const std::string& folder) {
  const Launch launch = current_launch();
  std::string name = launch.launch + "-" + launch.world + "-" + std::to_string(launch.size);
  std::ranges::replace(name, '/', '_');
  // Worlds of one name are told apart by how often this rank has started in them.
  const std::string starts = folder + "/start-" + name + "-" + std::to_string(launch.rank) + "-";
  std::uint64_t turn = 0;
  while (symlink("claimed", (starts + std::to_string(turn)).c_str()) != 0 && errno == EEXIST) ++turn;
  name += "-" + std::to_string(turn);
  for (std::uint64_t job = 0;; ++job) {
    const std::string link = folder + "/job-" + std::to_string(job);
    if (symlink(name.c_str(), link.c_str()) == 0 || errno != EEXIST) return job;
    std::string claimed(name.size() + 1, '\0');
    claimed.resize(std::max<ssize_t>(readlink(link.c_str(), claimed.data(), claimed.size()), 0));
    if (claimed == name) return job;
  }
}

std::string read_part(const std::string& path, std::uint64_t offset, std::uint64_t size) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const auto file_size = static_cast<std::uint64_t>(std::max<off_t>(lseek(file, 0, SEEK_END), 0));
  std::string bytes(size <= file_size ? size : 0, '\0');
  std::size_t done = 0;
  for (ssize_t got = 0; (got = pread(file, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done))) > 0;)
    done += got;
  if (file >= 0) close(file);
  if (done < size) throw Undecodable();
  return bytes;
}

}  // namespace

std::optional<OwnPlan> read_own_plan(const std::string& path, const std::string& folder, int rank, int job_size) {
  try {
    std::uint64_t head_size = 0;
    std::memcpy(&head_size, read_part(path, 0, sizeof head_size).data(), sizeof head_size);
    OwnPlan own{.plan = Decoder(read_part(path, sizeof head_size, head_size)).take<LoggedPlan>()};
    own.job = claim_job_number(folder);
    const auto is_own = [&](const auto& part) { return part.job == own.job && part.rank == rank; };
    std::erase_if(own.plan.steps, std::not_fn(is_own));
    if (!own.plan.is_rerun()) return own;
    const auto section = std::ranges::find_if(own.plan.sections, is_own);
    own.fits_job = section != own.plan.sections.end() && section->job_size == job_size;
    if (own.fits_job)
      Decoder(read_part(path, sizeof head_size + head_size + section->offset, section->size)).get(own.threads);
    return own;
  } catch (const Undecodable&) {
    return std::nullopt;
  }
}

}  // namespace mpirewind::recorder
