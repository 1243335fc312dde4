#include "traces/formats/simgrid/requests.hpp"

#include <algorithm>
#include <utility>

namespace mpirewind::simgrid_format {
namespace {

ListId first_completions(Trace& trace, std::size_t count) {
  std::vector<Completion> completions(count);
  for (std::uint32_t position = 0; position < count; ++position) completions[position].position = position;
  return trace.intern(completions);
}

}  // namespace

std::optional<Requests::Age> Requests::oldest(const Envelope& envelope) const {
  const auto found = by_envelope_.lower_bound({envelope, 0});
  return found != by_envelope_.end() && found->first == envelope ? std::optional(found->second) : std::nullopt;
}

List Requests::handles() const {
  List all;
  for (const auto& [age, request] : open_) all.push_back(raw(request.handle));
  return all;
}

void Requests::open(Event event, const Envelope& envelope) {
  // A program that starts the same transfer again has seen the last one finish.
  if (const auto twin = oldest(envelope); twin && open_[*twin].last_test) close(*twin, true);
  event.call.request = numbers_.take();
  open_[next_age_] = {event.call.request, envelope};
  by_envelope_.emplace(envelope, next_age_++);
  transcript_->add(event);
}

Handle Requests::close(Age age, bool by_its_test) {
  Request request = open_.extract(age).mapped();
  by_envelope_.erase({request.envelope, age});
  decide_test(request, by_its_test);
  numbers_.give_back(request.handle);
  return request.handle;
}

void Requests::close_tested() {
  for (auto next = open_.begin(); next != open_.end();) {
    const auto& [age, request] = *next++;
    if (request.last_test) close(age, true);
  }
}

void Requests::wait(Event event, const Envelope& envelope) {
  const auto age = oldest(envelope);
  guessed_ |= !age;
  event.call.items = trace_->lists.intern({raw(age ? close(*age) : Handle::null)});
  transcript_->add(event);
}

void Requests::wait_many(Event event, std::size_t count) {
  if (open_.size() > count) close_tested();
  const bool takes_one = event.call.function == Function::Waitany;
  List requests = takes_one ? handles() : List();
  const std::size_t taken = std::min(takes_one ? 1 : count, open_.size());
  for (std::size_t nth = 0; nth < taken; ++nth) {
    const Handle request = close(open_.begin()->first);
    if (!takes_one) requests.push_back(raw(request));
  }
  order_unknown_ = !open_.empty();
  event.call.items = trace_->lists.intern(requests);
  if (takes_one) event.call.results = first_completions(*trace_, taken);
  transcript_->add(event);
}

void Requests::test(Event event, const Envelope& envelope) {
  const auto age = oldest(envelope);
  if (!age) return;  // as in SimGrid: an earlier test has completed it
  event.call.items = trace_->lists.intern({raw(open_[*age].handle)});
  event.call.outcome = Outcome::empty;
  const Transcript::Ticket ticket = transcript_->hold(event);
  tests_[ticket] = {event.call};
  mark_tested(open_[*age], ticket);
}

void Requests::test_many(Event event) {
  if (open_.empty()) return transcript_->add(event);
  event.call.items = trace_->lists.intern(handles());
  event.call.outcome = Outcome::empty;
  const Transcript::Ticket ticket = transcript_->hold(event);
  tests_[ticket] = {event.call};
  for (auto& [age, request] : open_) mark_tested(request, ticket);
}

void Requests::mark_tested(Request& request, Transcript::Ticket test) {
  decide_test(request, false);
  request.last_test = test;
  ++tests_[test].undecided;
}

void Requests::decide_test(Request& request, bool succeeded) {
  const auto ticket = std::exchange(request.last_test, std::nullopt);
  if (!ticket) return;
  auto& [call, completed, undecided] = tests_[*ticket];
  if (succeeded) completed.push_back(raw(request.handle));
  if (--undecided > 0) return;
  if (!completed.empty()) {
    call.outcome = Outcome::returned;
    call.items = trace_->lists.intern(completed);
    if (call.function == Function::Testany && completed.size() > 1) call.function = Function::Testsome;
    if (semantics(call.function).quantifier != Quantifier::all)
      call.results = first_completions(*trace_, completed.size());
  }
  transcript_->settle(*ticket, call);
  tests_.erase(*ticket);
}

void Requests::end_run_of_waits() { guessed_ |= std::exchange(order_unknown_, false) && !open_.empty(); }

void Requests::finalize() { close_tested(); }

}  // namespace mpirewind::simgrid_format
