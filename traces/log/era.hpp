// Decodes the records of one era, as recorder/journal.cpp writes them.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "traces/log/records.hpp"
#include "traces/log/traffic.hpp"

namespace mpirewind {

// Its sound records. A long era of a process that has ended stays in its file, and is read piece by piece.
struct Era {
  static constexpr std::uint64_t piece_size = 1 << 20;

  std::string records;
  std::filesystem::path file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

bool is_sound(const Era& in_file, Commit commit);

// Is shown each record in turn, and may throw Undecodable. Times count from the log's origin.
class RecordVisitor {
 public:
  virtual ~RecordVisitor() = default;

  virtual void module(const LoggedModule& /*module*/) {}
  virtual void site(const LoggedSite& /*site*/) {}
  virtual void answers(const LoggedSettings& /*answers*/) {}
  virtual void injection(const LoggedInjection& /*injection*/) {}
  virtual void type(std::uint64_t /*number*/, const LoggedType& /*type*/) {}
  virtual void definition(std::size_t /*number*/, const LoggedCall& /*call*/) {}
  virtual void event(std::size_t /*number*/, bool /*failed*/, Ticks /*start*/, Ticks /*end*/) {}
  virtual void tally(std::uint64_t /*thread*/, std::uint64_t /*position*/, std::uint64_t /*failures*/) {}
  virtual void run_end(std::uint64_t /*thread*/, Ticks /*end*/, bool /*worked*/,
                       const std::vector<std::uint64_t>& /*failures*/) {}
  virtual void kept(Ticks /*start*/, const LoggedCall& /*call*/) {}
  virtual void traffic(Handle /*comm*/, const Traffic& /*traffic*/) {}
  virtual void totals(Ticks /*now*/, const std::vector<std::uint64_t>& /*polls*/,
                      const std::vector<LoggedPasses>& /*passes*/) {}
};

// Throws Undecodable.
void visit_records(std::string_view records, RecordVisitor& visitor);
void visit_records(const Era& era, RecordVisitor& visitor);

// How much of an era that fails its checksum can be trusted: up to the last checkpoint that holds, or, if it was only
// cut short, up to the last whole record.
std::size_t sound_length(std::string_view era, bool cut);

}  // namespace mpirewind
