// The file behind a log. Space is reserved before it is mapped, since a store to a hole on a full disk is fatal. When
// there is no more, the loss is noted in the header and records go nowhere, so the rest of the recorder need not care.
// Where mapping fails, the same bytes gather in memory and flush() writes them.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "traces/log/format.hpp"
#include "traces/units.hpp"

namespace mpirewind::recorder {

// A store that a reader, or the next look after SIGKILL, sees only after all earlier ones.
template <typename Value>
void publish(Value& field, Value value) {
  __atomic_store_n(&field, value, __ATOMIC_RELEASE);
}

class LogFile {
 public:
  // Null, with errno set, if the file cannot be made. Never replaces a file.
  static std::unique_ptr<LogFile> create(const std::string& stem, const std::string& identity, const Pulse& pulse,
                                         Bytes size_max);

  LogHeader& header() { return *header_; }
  LogPart& part() { return *part_; }
  std::uint64_t used() const { return used_; }
  std::uint32_t sum() const { return sum_; }
  bool mapped() const { return mapped_; }

  // Where to write a record of at most `size` bytes, which commit() then publishes.
  char* reserve(std::size_t size) {
    if (size > static_cast<std::size_t>(limit_ - cursor_)) move_window(size);
    return cursor_;
  }
  [[gnu::always_inline]] void commit(char* end) {
    const std::string_view record(cursor_, end);
    advance(record.size(), log_checksum(record, sum_));
  }
  // Writes and publishes the commonest record, with a checksum that is unrolled and need not read it back.
  [[gnu::always_inline]] void commit_three(std::array<char, 3> record) {
    std::uint32_t sum = sum_;
    char* const out = cursor_;
#pragma GCC unroll 3
    for (std::size_t at = 0; at < record.size(); ++at) sum = log_checksum({&(out[at] = record[at]), 1}, sum);
    advance(record.size(), sum);
  }
  void append(std::string_view record) { commit(std::ranges::copy(record, reserve(record.size())).out); }

  // Goes on in the other part, which readers ignore until open_era().
  void turn_part();
  void open_era() { publish(part_->era, ++era_); }
  void publish_restart(Commit before) {
    if (part_ != &nowhere_) publish(header_->restarts[part_ - header_->parts.data()].word, before.word);
  }

  // After a store to this address has faulted: if it lies in the file, puts memory in the file's place, so that the
  // store can be made again. Safe in a signal handler.
  bool detach(const void* address);
  void lose(Loss loss, int error_number = 0);
  // Makes what was committed visible to readers, if it is not yet. Safe in a signal handler.
  void flush();
  // Likewise for readers on other hosts. It may take long, and needs no lock.
  void share() const;
  // Nothing may be written afterwards.
  void close();
  // In a forked child, which must not keep the log's lock alive.
  void abandon() const;

 private:
  [[gnu::always_inline]] void advance(std::size_t size, std::uint32_t sum) {
    sum_ = sum;
    used_ += size;
    cursor_ += size;
    publish(part_->commit.word, Commit::of(used_, sum).word);
  }
  bool map_header();
  bool still_ours() const;
  bool was_cut() const;
  int extend(std::uint64_t size);
  void move_window(std::size_t size);
  int place_window(std::uint64_t position, std::uint64_t end);

  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  bool mapped_ = false;
  bool on_nfs_ = false;
  std::atomic<bool> detached_ = false;
  std::uint64_t file_size_ = 0;
  // It keeps the layout also if the file is mapped, where anybody may overwrite it.
  std::unique_ptr<LogHeader> own_header_ = std::make_unique<LogHeader>();
  LogHeader* header_ = own_header_.get();
  LogPart nowhere_;
  LogPart* part_ = &nowhere_;
  std::uint64_t era_ = 0;
  std::uint64_t part_offset_ = 0;
  std::uint64_t used_ = 0;
  std::uint32_t sum_ = log_checksum({});

  std::span<char> mapping_;
  char* unwritten_ = nullptr;  // without a mapping, the first byte that is not in the file yet
  char* cursor_ = nullptr;
  char* limit_ = nullptr;
  std::vector<char> buffer_;
};

}  // namespace mpirewind::recorder
