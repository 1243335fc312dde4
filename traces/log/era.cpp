#include "traces/log/era.hpp"

#include <algorithm>
#include <fstream>

namespace mpirewind {
namespace {

class EraInFile : public Decoder::Source {
 public:
  explicit EraInFile(const Era& era) : file_(era.file, std::ios::binary), left_(era.size) {
    file_.seekg(static_cast<std::streamoff>(era.offset));
  }

  bool is_whole() const { return left_ == 0; }

  std::string_view next(std::size_t unread, std::uint64_t wanted) override {
    piece_.erase(0, piece_.size() - unread);
    const std::uint64_t more = std::min(std::max(wanted, Era::piece_size), left_);
    piece_.resize(unread + more);
    const auto got =
        static_cast<std::size_t>(file_.read(piece_.data() + unread, static_cast<std::streamsize>(more)).gcount());
    piece_.resize(unread + got);
    left_ -= got;
    return piece_;
  }

 private:
  std::ifstream file_;
  std::uint64_t left_;
  std::string piece_;
};

class EraReader {
 public:
  EraReader(const Decoder& era, RecordVisitor& visitor) : decoder_(era), visitor_(visitor) {}

  bool done() { return decoder_.done(); }
  std::size_t position() const { return decoder_.position(); }

  // Gives a checkpoint's bytes, and none for any other record.
  std::string_view read_record() {
    const auto start = decoder_.take<std::uint64_t>();
    const auto kind = as<RecordKind>(start & 3U);
    const std::uint64_t number = start >> 2U;
    if (number >= dictionary_size) throw Undecodable();
    if (start == record_start(OtherRecord::checkpoint)) return decoder_.take_bytes(checkpoint_size);
    if (kind == RecordKind::other) {
      read_other(number);
    } else if (kind == RecordKind::definition) {
      decoder_.get(call_, last_at_site_);
      visitor_.definition(number, call_);
    } else {
      last_end_ += decoder_.take<std::uint64_t>();
      visitor_.event(number, kind == RecordKind::failed, last_end_ - decoder_.take<std::uint64_t>(), last_end_);
    }
    return {};
  }

 private:
  void read_other(std::uint64_t kind) {
    if (kind > raw(OtherRecord::laid_out_type)) throw Undecodable();
    const auto first = decoder_.take<std::uint64_t>();
    switch (as<OtherRecord>(kind)) {
      case OtherRecord::module: visitor_.module(decoder_.take<LoggedModule>()); break;
      case OtherRecord::site:
        visitor_.site(decoder_.take<LoggedSite>());
        last_at_site_.emplace_back();
        break;
      case OtherRecord::answers: visitor_.answers(decoder_.take<LoggedSettings>()); break;
      case OtherRecord::injection: visitor_.injection(decoder_.take<LoggedInjection>()); break;
      case OtherRecord::type: visitor_.type(first, decoder_.take<LoggedType>()); break;
      case OtherRecord::laid_out_type: {
        auto type = decoder_.take<LoggedType>();
        decoder_.get(type.layout);
        visitor_.type(first, type);
        break;
      }
      case OtherRecord::traffic: visitor_.traffic(as<Handle>(first), decoder_.take<Traffic>()); break;
      case OtherRecord::tally: {
        const auto position = decoder_.take<std::uint64_t>();
        visitor_.tally(first, position, decoder_.take<std::uint64_t>());
        break;
      }
      case OtherRecord::run_end: {
        const Ticks end = last_end_ + static_cast<Ticks>(decoder_.take<std::int64_t>());
        const bool worked = decoder_.take<std::uint64_t>() != 0;
        decoder_.get(failures_);
        visitor_.run_end(first, end, worked, failures_);
        break;
      }
      case OtherRecord::restart:
        decoder_.get(last_end_);
        std::ranges::fill(last_at_site_, CallFields{});
        break;
      case OtherRecord::totals: {
        const auto polls = decoder_.take<std::vector<std::uint64_t>>();
        visitor_.totals(first, polls, decoder_.take<std::vector<LoggedPasses>>());
        break;
      }
      default: decoder_.get(call_, last_at_site_); visitor_.kept(first, call_);
    }
  }

  Decoder decoder_;
  RecordVisitor& visitor_;
  Ticks last_end_ = 0;
  std::vector<CallFields> last_at_site_;
  LoggedCall call_;
  std::vector<std::uint64_t> failures_;
};

}  // namespace

void visit_records(std::string_view records, RecordVisitor& visitor) {
  for (EraReader reader{Decoder(records), visitor}; !reader.done();) reader.read_record();
}

void visit_records(const Era& era, RecordVisitor& visitor) {
  if (era.file.empty()) return visit_records(era.records, visitor);
  EraInFile pieces(era);
  for (EraReader reader{Decoder({}, &pieces), visitor}; !reader.done();) reader.read_record();
  if (!pieces.is_whole()) throw Undecodable();
}

bool is_sound(const Era& in_file, Commit commit) {
  EraInFile pieces(in_file);
  std::uint32_t sum = log_checksum({});
  for (std::string_view piece; !(piece = pieces.next(0, 1)).empty();) sum = log_checksum(piece, sum);
  return pieces.is_whole() && commit.fits(sum);
}

std::size_t sound_length(std::string_view era, bool cut) {
  RecordVisitor nobody;
  EraReader reader{Decoder(era), nobody};
  std::size_t checked = 0;
  std::size_t whole = 0;
  std::uint32_t sum = log_checksum({});
  try {
    while (!reader.done()) {
      const std::string_view checkpoint = reader.read_record();
      if (!checkpoint.empty() && checkpoint != bytes_of(sum).substr(0, checkpoint_size)) return checked;
      sum = log_checksum(era.substr(whole, reader.position() - whole), sum);
      whole = reader.position();
      if (!checkpoint.empty()) checked = whole;
    }
  } catch (const Undecodable&) {
    return cut ? whole : checked;
  }
  return cut ? whole : checked;
}

}  // namespace mpirewind
