#include "traces/log/log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <numeric>

#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/log/era.hpp"

namespace mpirewind {
namespace {

class OpenLog {
 public:
  explicit OpenLog(const std::filesystem::path& path) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) throw InputError("is not a file");
    file_.rdbuf()->pubsetbuf(nullptr, 0);  // a live file must be read anew each time
    file_.open(path, std::ios::binary);
    if (!file_) throw InputError(fmt::format("cannot be read: {}", std::strerror(errno)));
  }

  std::uint64_t size() {
    file_.clear();
    return static_cast<std::uint64_t>(file_.seekg(0, std::ios::end).tellg());
  }

  // Fewer bytes if the file ends first.
  std::string read(std::uint64_t offset, std::uint64_t wanted) {
    const std::uint64_t end = size();
    std::string bytes(offset < end ? std::min(wanted, end - offset) : 0, '\0');
    bytes.resize(file_.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes)).gcount());
    return bytes;
  }

  LogHeader header() {
    const std::string bytes = read(0, sizeof(LogHeader));
    if (bytes.empty()) throw InputError("is empty");
    const std::string_view magic(log_magic.data(), std::min(log_magic.size(), bytes.size()));
    if (!bytes.starts_with(magic)) throw InputError("is damaged, or is no log of mpirewind's");
    LogHeader found;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&found));
    if (found.version > log_version) {
      throw InputError(fmt::format("has format version {}, which is newer than this mpirewind reads ({})",
                                   found.version, log_version));
    }
    if (found.version == 0) throw InputError("is damaged in its header");
    if (bytes.size() < found.size()) throw InputError("is cut short inside its header");
    std::fill(reinterpret_cast<char*>(&found) + found.size(), reinterpret_cast<char*>(&found + 1), 0);
    return found;
  }

 private:
  std::ifstream file_;
};

LogHead head_of(OpenLog& file, const LogHeader& header, const std::filesystem::path& path) {
  constexpr std::uint32_t identity_size_max = 1 << 20;
  LogHead head{.path = path, .marks = header.marks};
  const std::string identity = file.read(header.size(), std::min(header.identity_size, identity_size_max));
  if (file.size() < header.offset_of(0)) throw InputError("is cut short inside its header");
  bool whole = false;
  for (const Pulse& pulse : header.pulses) {
    if (pulse.sum != pulse.expected_sum() || (whole && pulse.ticks < head.pulse.ticks)) continue;
    head.pulse = pulse;
    whole = true;
  }
  try {
    if (!whole || log_checksum(identity) != header.identity_sum) throw Undecodable();
    Decoder(identity).get(head.identity);
  } catch (const Undecodable&) {
    throw InputError("is damaged in its header");
  }
  const auto most = static_cast<std::int32_t>(trace_limits::processes.most);
  if (head.pulse.size > most || head.pulse.rank >= most) throw InputError("names an impossibly large job");
  return head;
}

bool is_sealed(const LogHeader& header) { return header.seal != 0 || header.sealed_size != 0; }

std::vector<std::size_t> parts_in_order(const LogHeader& header) {
  std::vector<std::size_t> order;
  for (std::size_t part = 0; part < header.parts.size(); ++part) {
    if (header.parts[part].era != 0) order.push_back(part);
  }
  std::ranges::sort(order, {}, [&](std::size_t part) { return header.parts[part].era; });
  return order;
}

void read_eras(OpenLog& file, Log& log, const std::vector<std::size_t>& order) {
  const LogHeader& header = log.header;
  log.wrapped |= !order.empty() && header.parts[order[0]].era > 1;
  for (const std::size_t part : order) {
    const Commit commit = header.parts[part].commit;
    Era& era = log.eras.emplace_back(Era{{}, log.head.path, header.offset_of(part), commit.size()});
    if (!log.alive && era.size > Era::piece_size && is_sound(era, commit)) continue;
    std::string& bytes = (era = {file.read(era.offset, era.size)}).records;
    const bool cut = bytes.size() < commit.size();
    if (!cut && commit.fits(log_checksum(bytes))) continue;
    bytes.resize(sound_length(bytes, cut));
    log.damage = cut ? "is cut short" : fmt::format("is damaged after byte {}", header.offset_of(part) + bytes.size());
    return;
  }
  if (!is_sealed(header)) return;
  if (header.seal != header.expected_seal()) {
    log.damage = "is damaged in its header";
  } else if (file.size() != header.sealed_size) {
    log.damage = "has bytes after its end";
  }
}

struct PlaceCollector : RecordVisitor {
  std::vector<LoggedModule> modules;
  std::vector<LoggedSite> sites;

  void module(const LoggedModule& module) override { modules.push_back(module); }
  void site(const LoggedSite& site) override { sites.push_back(site); }
};

// The records of the modules and sites of the part that starts at `start`, without the calls that lie between them.
std::string places_up_to(OpenLog& file, std::uint64_t start, std::uint64_t link) {
  std::vector<std::string> records;
  std::string block;
  for (std::uint64_t block_start = UINT64_MAX; link != 0;) {
    if (link - 1 < block_start) {
      block_start = link - 1 - std::min<std::uint64_t>(link - 1, place_size_max);
      block = file.read(start + block_start, 2 * place_size_max);
    }
    const std::string_view bytes = std::string_view(block).substr(std::min(link - 1 - block_start, block.size()));
    Decoder decoder(bytes);
    const auto kind = decoder.take<std::uint64_t>();
    const auto earlier = decoder.take<std::uint64_t>();
    if (earlier >= link) throw Undecodable();
    if (kind == record_start(OtherRecord::module)) {
      decoder.take<LoggedModule>();
    } else if (kind == record_start(OtherRecord::answers)) {
      decoder.take<LoggedSettings>();
    } else if (kind == record_start(OtherRecord::injection)) {
      decoder.take<LoggedInjection>();
    } else {
      decoder.take<LoggedSite>();
    }
    records.emplace_back(bytes.substr(0, decoder.position()));
    link = earlier;
  }
  return std::accumulate(records.rbegin(), records.rend(), std::string());
}

// False, with nothing changed, if the log has no restart point, or is not sound from there on.
bool read_end(OpenLog& file, Log& log) {
  const LogHeader& header = log.header;
  const std::vector<std::size_t> order = parts_in_order(header);
  const auto found =
      std::find_if(order.rbegin(), order.rend(), [&](std::size_t part) { return header.restarts[part].word != 0; });
  if (found == order.rend()) return false;
  const std::uint64_t start = header.offset_of(*found);
  const Commit before = header.restarts[*found];
  const Commit all = header.parts[*found].commit;
  const std::string end = file.read(start + before.size(), all.size() - std::min(all.size(), before.size()));
  if (before.size() + end.size() != all.size() || !all.fits(log_checksum(end, before.word & Commit::sum_mask)))
    return false;
  try {
    Decoder decoder(end);
    if (decoder.take<std::uint64_t>() != record_start(OtherRecord::restart)) return false;
    log.eras.push_back({places_up_to(file, start, decoder.take<std::uint64_t>()) + end});
  } catch (const Undecodable&) {
    return false;
  }
  log.wrapped = true;
  read_eras(file, log, {found.base(), order.end()});
  return true;
}

}  // namespace

Duration LogHead::elapsed(Ticks moment) const {
  constexpr double nominal_tick_ns = 8;  // only for a process that died before its first pulse
  const double measured_ns = static_cast<double>(pulse.steady_ns) - static_cast<double>(identity.origin_steady_ns);
  const double tick_ns = pulse.ticks > identity.origin
                             ? measured_ns / static_cast<double>(pulse.ticks - identity.origin)
                             : nominal_tick_ns;
  const double ticks = moment > identity.origin ? static_cast<double>(moment - identity.origin) : 0;
  return Duration(static_cast<std::int64_t>(std::clamp(ticks * tick_ns, 0.0, trace_limits::time.count() / 4.0)));
}

std::vector<std::filesystem::path> list_logs(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> logs;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    if (name.ends_with(log_extension) && !name.starts_with('.')) logs.push_back(entry.path());
  }
  std::ranges::sort(logs);
  return logs;
}

LogHead read_log_head(const std::filesystem::path& path) {
  OpenLog file(path);
  return head_of(file, file.header(), path);
}

Log read_log(const std::filesystem::path& path, LogExtent extent) {
  OpenLog file(path);
  for (int attempts_left = 3;; --attempts_left) {
    Log log{.header = file.header(), .alive = is_being_written(path)};
    log.moving = file.header().parts != log.header.parts;
    log.head = head_of(file, log.header, path);
    if (extent == LogExtent::whole || !read_end(file, log)) read_eras(file, log, parts_in_order(log.header));
    // The writer may have begun an era over the one that was being read, or have been sealing the header.
    if (log.damage.empty() || !log.alive || attempts_left == 0) return log;
  }
}

std::optional<LogHeader> read_log_header(const std::filesystem::path& path) {
  try {
    return OpenLog(path).header();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string describe_loss(const LogHeader& header) {
  const std::string cause(describe(header.loss));
  return header.loss_errno == 0 ? cause : fmt::format("{} ({})", cause, std::strerror(header.loss_errno));
}

bool is_being_written(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  const bool locked = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(file);
  return locked;
}

std::vector<LoggedAddress> addresses_in(const LoggedFault& fault) {
  std::vector<LoggedAddress> frames;
  Decoder decoder({fault.stack.data(), std::min<std::size_t>(fault.size, fault.stack.size())});
  try {
    while (!decoder.done()) frames.push_back({decoder.take<LoggedModule>(), decoder.take<std::uint64_t>()});
  } catch (const Undecodable&) {
    return frames;  // the inner frames are still worth showing
  }
  return frames;
}

LoggedStacks stacks_in(const LogHeader& header) {
  const StackArea& area = header.stacks;
  const std::string_view bytes = std::string_view(area.bytes.data(), area.bytes.size()).substr(0, area.commit.size());
  if (area.progress != header.progress || !area.commit.fits(log_checksum(bytes))) return {};
  try {
    return Decoder(bytes).take<LoggedStacks>();
  } catch (const Undecodable&) {
    return {};
  }
}

LoggedPlaces read_places(const std::filesystem::path& path) {
  PlaceCollector found;
  const std::vector<LoggedModule>& modules = found.modules;
  LoggedPlaces places;
  try {
    OpenLog file(path);
    const LogHeader header = file.header();
    places.sites.emplace_back(addresses_in(header.fault), "");
    places.stacks = stacks_in(header);
    if (const auto order = parts_in_order(header); !order.empty())
      visit_records(places_up_to(file, header.offset_of(order.back()), header.parts[order.back()].last_place), found);
  } catch (const InputError&) {
    return places;  // read_log() names the damage
  } catch (const Undecodable&) {
    return places;
  }
  for (const LoggedSite& site : found.sites) {
    places.can_poll_window |= can_poll_window(semantics(find_function(site.function).value_or(Function::Other)));
    std::vector<LoggedAddress>& frames =
        places.sites.emplace_back(std::vector<LoggedAddress>(), "MPI_" + site.function).first;
    for (const auto& [module, offset] : site.frames) {
      if (module < modules.size()) frames.push_back({modules[module], offset});
    }
    if (!site.script.empty()) places.scripts.push_back(site.script);
  }
  return places;
}

void close_log(const std::filesystem::path& path) {
  std::optional<LogHeader> header = is_being_written(path) ? std::nullopt : read_log_header(path);
  std::error_code error;
  if (!header || is_sealed(*header) || std::filesystem::file_size(path, error) < header->size_in_use()) return;
  header->close();
  std::filesystem::resize_file(path, header->sealed_size, error);
  if (!error) std::fstream(path, std::ios::in | std::ios::out | std::ios::binary) << header->bytes();
}

}  // namespace mpirewind
