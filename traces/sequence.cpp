#include "traces/sequence.hpp"

#include <algorithm>
#include <utility>

#include "traces/error.hpp"

namespace mpirewind {

void Sequence::append(const Event& event) {
  cache_.chunk = no_chunk;
  if (open_.empty()) {
    reopen(size_);
  } else if (open_.front().size() == chunk_capacity) {
    packed_.push_back(open_.front().pack());
    open_.front().clear();
  }
  open_.front().append(event.call, event.timing);
  ++size_;
}

// Makes the chunk that holds position `size` the open one, with the events before that position.
void Sequence::reopen(Position size) {
  ensure(source_ == nullptr, "a computed sequence does not change");
  OpenChunk open;
  for (Position position = size - size % chunk_capacity; position < size; ++position)
    open.append(call(position), timing(position));
  cache_.clear();
  packed_.truncate(size / chunk_capacity);
  open_.clear();
  open_.push_back(std::move(open));
  size_ = size;
}

void Sequence::seal() {
  if (!open_.empty()) {
    if (open_.front().size() > 0) packed_.push_back(open_.front().pack());
    open_ = std::vector<OpenChunk>();
    cache_.clear();
  }
  packed_.shrink_to_fit();
}

void Sequence::stay_unpacked() {
  if (!std::exchange(stays_unpacked_, true)) cache_.clear();
}

void Sequence::truncate(Position size) {
  if (size >= size_) return;
  reopen(size);
  seal();
}

std::size_t Sequence::events_in(std::size_t chunk) const {
  return std::min<Position>(chunk_capacity, size_ - chunk * chunk_capacity);
}

Sequence::Slot& Sequence::slot_for(std::size_t chunk) const {
  std::vector<Slot>& slots = cache_.slots;
  if (stays_unpacked_ || chunk_count() <= 1) {
    if (slots.size() <= chunk) slots.resize(chunk_count());
    return slots[chunk];
  }
  slots.resize(2);
  if (slots[0].chunk != chunk) std::swap(slots[0], slots[1]);
  return slots[0];
}

void Sequence::turn_to(std::size_t chunk) const {
  ensure(chunk < chunk_count(), "a position lies inside its sequence");
  const ChunkCalls* calls = nullptr;
  if (source_ == nullptr && chunk == packed_.size()) {
    calls = &open_.front().calls();
  } else {
    Slot& slot = slot_for(chunk);
    if (slot.chunk != chunk && source_ != nullptr) {
      source_->compute_calls({thread_, chunk * chunk_capacity}, events_in(chunk), slot.calls);
    } else if (slot.chunk != chunk) {
      std::string buffer;
      unpack_calls(packed_.read(chunk, buffer), events_in(chunk), slot.calls);
      // A wide trace has very many short sequences.
      if (chunk_count() == 1) slot.calls.distinct.shrink_to_fit();
    }
    slot.chunk = chunk;
    calls = &slot.calls;
  }
  cache_.chunk = chunk;
  cache_.distinct = calls->distinct.data();
  cache_.order = calls->order.data();
}

Timing Sequence::timing(Position position) const {
  ensure(position < size_, "a position lies inside its sequence");
  if (source_ != nullptr) return source_->compute_timing({thread_, position});
  if (!cache_.timings) cache_.timings = std::make_unique<TimingCursor>();
  auto& [next, offset, held, recent, packed] = *cache_.timings;
  if (position < next && next - position <= held) return recent[position % 2];

  const std::size_t chunk = position / chunk_capacity;
  if (position < next || next / chunk_capacity != chunk) {
    next = chunk * chunk_capacity;
    held = 0;
  }
  if (next % chunk_capacity == 0) {
    offset = 0;
    packed.clear();
  }
  if (std::string buffer; packed.empty() && chunk < packed_.size()) packed = timings_in(packed_.read(chunk, buffer));
  const std::string_view all = chunk == packed_.size() ? open_.front().timings() : packed;
  std::string_view rest = all.substr(offset);
  for (; next <= position; ++next) {  // NOLINT(bugprone-infinite-loop): the check misses a structured binding
    recent[next % 2] = unpack_timing(rest, next % chunk_capacity == 0 ? Duration{} : recent[(next - 1) % 2].end());
    held = std::min(held + 1, recent.size());
  }
  offset = all.size() - rest.size();
  return recent[position % 2];
}

void Sequence::visit_distinct(const std::function<void(const Call&, Position)>& visit) const {
  ChunkCalls calls;
  std::string buffer;
  for (std::size_t chunk = 0; chunk < chunk_count(); ++chunk) {
    const bool is_open = source_ == nullptr && chunk == packed_.size();
    if (source_ != nullptr) {
      chunk = source_->next_unlike({thread_, chunk * chunk_capacity}) / chunk_capacity;
      source_->compute_calls({thread_, chunk * chunk_capacity}, events_in(chunk), calls);
    } else if (!is_open) {
      unpack_distinct(packed_.read(chunk, buffer), calls.distinct);
    }
    for (const Call& call : (is_open ? open_.front().calls() : calls).distinct) visit(call, chunk * chunk_capacity);
  }
}

Position Sequence::end_of_repetition(Position first, Position period, Position limit) const {
  const auto without_usage = [](Call call) {
    call.usage = ListId::none;
    return call;
  };
  // For each distinct call of the present chunk, one of `models` that it is known to equal.
  std::array<std::size_t, chunk_capacity> known{};
  std::vector<Call> models(1);
  std::vector<std::size_t> round;
  limit = std::min(limit, size_);
  for (Position at = first, nth = 0; at < limit; ++at, nth = nth + 1 == period ? 0 : nth + 1) {
    const Call& own = call(at);
    if (at % chunk_capacity == 0) known.fill(0);
    std::size_t& model = known[cache_.order[at % chunk_capacity]];
    if (round.size() == period) {
      if (model != round[nth] && without_usage(own) != models[round[nth]]) return at;
      model = round[nth];
      continue;
    }
    if (model == 0) {
      model = models.size();
      models.push_back(without_usage(own));
    }
    round.push_back(model);
  }
  return limit;
}

std::string Sequence::packed_chunk(std::size_t chunk) const {
  ensure(source_ == nullptr, "a computed sequence is not stored");
  std::string buffer;
  return chunk < packed_.size() ? std::string(packed_.read(chunk, buffer)) : open_.front().pack();
}

void Sequence::append_packed(std::string_view packed, std::size_t events) {
  ensure(open_.empty() && size_ % chunk_capacity == 0 && events > 0 && events <= chunk_capacity,
         "a packed chunk follows a full one");
  packed_.push_back(packed);
  size_ += events;
}

Sequence::Cache& Sequence::Cache::clear() {
  chunk = no_chunk;
  slots = std::vector<Slot>();
  timings.reset();
  return *this;
}

}  // namespace mpirewind
