#include "traces/log/notes.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "traces/log/side_file.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::vector<std::string> visible_names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    if (std::string name = entry.path().filename(); !name.starts_with('.')) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

void merge_notes(JobNotes& all, const JobNotes& more) {
  if (all.status <= 0) all.status = std::max(all.status, more.status);
  if (more.ended_wall_ns != 0 && (all.ended_wall_ns == 0 || more.ended_wall_ns < all.ended_wall_ns)) {
    all.ended_wall_ns = more.ended_wall_ns;
  }
  all.living.insert(all.living.end(), more.living.begin(), more.living.end());
  all.deaths.insert(all.deaths.end(), more.deaths.begin(), more.deaths.end());
}

}  // namespace

std::vector<std::string> list_claims(const std::filesystem::path& folder) {
  std::vector<std::string> runs;
  for (const std::string& name : visible_names_in(folder)) {
    if (is_claim_name(name)) runs.push_back(name.substr(claim_prefix.size()));
  }
  return runs;
}

bool write_notes(const std::filesystem::path& folder, const JobNotes& notes) {
  return write_side_file(folder / fmt::format("{}.{}{}", host_name(), getpid(), notes_extension), encoded(notes));
}

std::optional<JobNotes> read_notes(const std::filesystem::path& folder, std::vector<Gap>& gaps) {
  std::optional<JobNotes> all;
  for (const std::string& name : visible_names_in(folder)) {
    if (!name.ends_with(notes_extension)) continue;
    try {
      const auto notes = read_side_record<JobNotes>(folder / name);
      merge_notes(all ? *all : all.emplace(), notes);
    } catch (const InputError& error) {
      gaps.push_back({.cause = fmt::format("the file {} {}", printable(name), error.what())});
    }
  }
  if (all && all->ended_wall_ns != 0) all->status = -1;
  return all;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace mpirewind
