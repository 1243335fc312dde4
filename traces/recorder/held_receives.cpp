#include "traces/recorder/held_receives.hpp"

#include "traces/recorder/clock.hpp"

namespace mpirewind::recorder {
namespace {

// The callbacks of a generalised request that nobody ever waits for.
int do_nothing() { return 0; }

Word& word_of(Words& words, const Signature& signature, Role role) { return words[signature.position[index(role)]]; }

// Its place among the arguments, and its length. The table does not describe the arguments of unmodelled calls.
std::pair<std::size_t, std::size_t> array_of_requests(const Invocation& call) {
  if (call.has(Role::requests)) return {call.signature->position[index(Role::requests)], call.requests.size()};
  if (!name_of(call.binding->function).starts_with("MPI_Request_get_status_")) return {};
  return {1, std::max(static_cast<int>((*call.words)[0]), 0)};
}

}  // namespace

Envelope Envelope::of(const Invocation& call) {
  return {call.handle(Role::comm), call.logged.fixed.receive.peer, call.logged.fixed.receive.tag};
}

bool Envelope::overlaps(const Envelope& other) const {
  if (source == Rank::null || other.source == Rank::null) return false;
  return (comm == other.comm || comm == any_comm || other.comm == any_comm) &&
         (source == other.source || source == Rank::any || other.source == Rank::any) &&
         (tag == other.tag || tag == Tag::any || other.tag == Tag::any);
}

bool HeldReceives::empty() const {
  if (!has_held_) return true;
  const std::scoped_lock lock(mutex_);
  return held_.empty();
}

bool HeldReceives::is_claimed(const Envelope& envelope, Position end) const {
  return std::any_of(held_.begin(), end, [&](const Receive& held) { return held.envelope.overlaps(envelope); });
}

bool HeldReceives::competes_with(const Envelope& envelope) const {
  const std::scoped_lock lock(mutex_);
  return is_claimed(envelope, held_.end());
}

bool HeldReceives::uses(Word handle) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(held_, [&](const Receive& held) {
    return handle == held.stand_in || handle == held.envelope.comm ||
           handle == abi_.handle(held.words[held.signature->position[index(Role::type)]]);
  });
}

int HeldReceives::hold(const Invocation& call, Entry real, const PlannedStep* sender) {
  const int code = ask<"PMPI_Grequest_start">(&do_nothing, &do_nothing, &do_nothing, 0, call.word(Role::new_request));
  if (code != 0) return code;
  const std::scoped_lock lock(mutex_);
  has_held_ = true;
  held_.push_back(
      {Envelope::of(call), sender, real, *call.words, call.signature, abi_.handle_at(call.pointer(Role::new_request))});
  return 0;
}

std::optional<Envelope> HeldReceives::probe(const Envelope& wanted) const {
  int flag = 0;
  RawStatus raw_status;
  ask<"PMPI_Iprobe">(wanted.source == Rank::any ? abi_.any_source : raw(wanted.source),
                     wanted.tag == Tag::any ? abi_.any_tag : raw(wanted.tag), wanted.comm, &flag, &raw_status);
  const Status status = abi_.status(&raw_status);
  return flag != 0 ? std::optional<Envelope>({wanted.comm, status.source, status.tag}) : std::nullopt;
}

std::optional<Rank> HeldReceives::find_message(const Envelope& wanted) const {
  const std::scoped_lock lock(mutex_);
  const std::optional<Envelope> message = probe(wanted);
  return message && !is_claimed(*message, held_.end()) ? std::optional(message->source) : std::nullopt;
}

// Only the source is narrowed. Narrowing the tag could take a message before an earlier one of the same sender.
HeldReceives::Position HeldReceives::post(Position receive, Rank source, StepResult result) {
  Words words = receive->words;
  Word request = abi_.request_null;
  if (source != Rank::any) word_of(words, *receive->signature, Role::source) = raw(source);
  word_of(words, *receive->signature, Role::new_request) = to_word(&request);
  invoke(receive->real, words);
  if (receive->owns_type) ask<"PMPI_Type_free">(&word_of(words, *receive->signature, Role::type));
  posted_[receive->stand_in] = abi_.handle_at(&request);
  if (receive->sender != nullptr) progress_.report(*receive->sender, result);
  withholding_since_ = {};
  return held_.erase(receive);
}

Duration HeldReceives::advance() {
  if (!has_held_) return {};
  const std::scoped_lock lock(mutex_);
  bool withholds = false;
  for (auto receive = held_.cbegin(); receive != held_.cend();) {
    Envelope wanted = receive->envelope;
    if (receive->sender != nullptr) wanted.source = as<Rank>(receive->sender->answer);
    // What it is posted for must be due to no earlier one.
    const bool is_free = receive->sender == nullptr && !is_claimed(wanted, receive);
    std::optional<Envelope> taken;
    if (!receive->is_withheld()) taken = is_free ? wanted : probe(wanted);
    if (taken && !is_claimed(*taken, receive)) {
      receive = post(receive, taken->source, StepResult::taken);
    } else {
      withholds = withholds || probe(receive->envelope);
      ++receive;
    }
  }
  const Duration now = read_clock(CLOCK_MONOTONIC);
  if (!withholds || withholding_since_ == Duration{}) withholding_since_ = withholds ? now : Duration{};
  return withholds ? now - withholding_since_ : Duration{};
}

// On MPI_COMM_SELF no other process can send, and only a process with one thread in MPI holds receives.
void HeldReceives::prepare_cancel(Word request) {
  const std::scoped_lock lock(mutex_);
  const auto receive = std::ranges::find(held_, request, &Receive::stand_in);
  if (receive == held_.end() || !receive->is_withheld()) return;
  int tag = 0;
  while (probe({abi_.comm_self, Rank{0}, as<Tag>(tag)})) ++tag;
  word_of(receive->words, *receive->signature, Role::comm) = abi_.comm_self;
  word_of(receive->words, *receive->signature, Role::receive_tag) = tag;
  post(receive, Rank{0}, StepResult::taken);
}

// Not by MPI_Type_dup, which would run the program's attribute callbacks.
void HeldReceives::keep_type(Word type) {
  const std::scoped_lock lock(mutex_);
  for (Receive& receive : held_) {
    Word& its_type = word_of(receive.words, *receive.signature, Role::type);
    Word copy = 0;
    if (abi_.handle(its_type) != type || ask<"PMPI_Type_contiguous">(1, type, &copy) != 0) continue;
    ask<"PMPI_Type_commit">(&copy);
    its_type = copy;
    receive.owns_type = true;
  }
}

void HeldReceives::release() {
  const std::scoped_lock lock(mutex_);
  while (!held_.empty()) post(held_.begin(), Rank::any, StepResult::departed);
}

Word HeldReceives::real_request(Word request) const {
  const std::scoped_lock lock(mutex_);
  const auto found = posted_.find(request);
  return found != posted_.end() ? found->second : request;
}

bool HeldReceives::is_complete(Word request) const {
  int flag = 0;
  RawStatus status;
  return ask<"PMPI_Request_get_status">(real_request(request), &flag, &status) != 0 || flag != 0;
}

int HeldReceives::invoke_on_requests(const Invocation& call, Entry real, std::span<const std::size_t> chosen) {
  if (chosen.empty() && !has_held_) return invoke(real, *call.words);
  Words words = *call.words;
  if (call.has(Role::request)) {
    word_of(words, *call.signature, Role::request) = real_request(call.handle(Role::request));
    return invoke(real, words);
  }
  const auto [place, count] = array_of_requests(call);
  void* const programs = reinterpret_cast<void*>(words[place]);
  std::vector<Word> shown(programs != nullptr ? count : 0);
  std::vector<std::size_t> positions;
  bool differs = !chosen.empty();
  for (std::size_t at = 0; at < shown.size(); ++at) {
    const bool is_shown = chosen.empty() || std::ranges::find(chosen, at) != chosen.end();
    const Word request = is_shown ? real_request(abi_.handle_at(programs, at)) : abi_.request_null;
    differs |= request != abi_.handle_at(programs, at);
    abi_.put_handle(shown.data(), at, request);
    if (is_shown) positions.push_back(at);
  }
  if (!differs) return invoke(real, words);
  words[place] = to_word(shown.data());
  const int code = invoke(real, words);
  const std::scoped_lock lock(mutex_);
  for (const std::size_t at : positions) {
    if (abi_.handle_at(shown.data(), at) != abi_.request_null) continue;
    Word request = 0;
    abi_.put_handle(&request, 0, abi_.handle_at(programs, at));
    if (posted_.erase(abi_.handle_at(&request)) > 0) {
      ask<"PMPI_Grequest_complete">(abi_.handle_at(&request));
      ask<"PMPI_Request_free">(&request);
    }
    abi_.put_handle(programs, at, abi_.request_null);
  }
  return code;
}

}  // namespace mpirewind::recorder
