#include "traces/formats/simgrid/rank_reader.hpp"

#include <fmt/core.h>

#include <utility>

#include "traces/error.hpp"
#include "traces/formats/simgrid/collectives.hpp"
#include "traces/limits.hpp"
#include "traces/text.hpp"

namespace mpirewind::simgrid_format {

Event RankReader::event_of(Call call) {
  if (!std::exchange(initialised_, true) && call.function != Function::Init) transcript_.add({{Function::Init}});
  call.site = site_;
  return {call, {.start = clock_}};
}

void RankReader::pass(Duration time) {
  clock_ += time;
  if (clock_ > trace_limits::time) throw InputError("the times of this rank add up to more than 73 years");
}

void RankReader::read(std::span<const std::string_view> words) {
  const std::string_view name = words.front();
  const Verb* verb = find_verb(name);
  if (verb == nullptr && equals_ignoring_case(name.substr(0, 4), "MPI_")) verb = find_verb(name.substr(4));
  if (verb == nullptr)
    throw InputError(fmt::format("{} is not a SimGrid action{}", in_quotes(name), did_you_mean(name, verb_names())));
  const Arguments arguments(*verb, words.subspan(1), default_type_);
  switch (verb->grammar) {
    case Grammar::compute: arguments.expect(1, 1, "FLOPS"); return pass(arguments.flops(0));
    case Grammar::sleep: arguments.expect(1, 1, "SECONDS"); return pass(arguments.seconds(0));
    case Grammar::location: {
      arguments.expect(2, SIZE_MAX, "FILE LINE");
      const std::size_t last = arguments.size() - 1;
      const auto line = static_cast<std::uint32_t>(arguments.count(last));
      const Stack stack{{.file = std::string(arguments[0].begin(), arguments[last - 1].end()), .line = line}};
      site_ = line == 0 ? SiteId::none : reading_->trace->sites.intern(stack);
      return;
    }
    case Grammar::world_size:
      if (arguments.size() > 0 && arguments.count(0) > std::ssize(reading_->trace->processes))
        reading_->losses.hole(process(), "comm_size counts ranks that have no actions");
      return;
    case Grammar::ignored: return;
    default: read_call(arguments);
  }
}

void RankReader::read_call(const Arguments& arguments) {
  const Verb& verb = arguments.verb();
  if (semantics(verb.function).action == Action::complete) return read_wait(arguments);
  requests_.end_run_of_waits();
  switch (verb.grammar) {
    case Grammar::init:
      arguments.expect(0, 1, "at most one argument");
      if (initialised_) throw InputError(fmt::format("rank {} has init after its first call", raw(rank_)));
      if (arguments.size() > 0) default_type_ = double_type;
      return add({Function::Init});
    case Grammar::finalize:
      arguments.expect(0, 0, "no arguments");
      requests_.finalize();
      finalized_ = true;
      return add({Function::Finalize});
    case Grammar::message: return read_message(arguments);
    case Grammar::exchange: return read_exchange(arguments);
    case Grammar::start: return read_start(arguments);
    case Grammar::collective: return read_collective_call(arguments);
    default: reading_->losses.hole(process(), fmt::format("SimGrid's format leaves out what {} acts on", verb.name));
  }
}

Rank RankReader::peer(const Arguments& arguments, std::size_t at, bool sends) {
  const Rank named = arguments.peer(at, sends ? Rank::null : Rank::any);
  if (named == Rank::any) reading_->undefined_senders |= arguments.integer(at) == undefined_peer;
  if (raw(named) >= std::ssize(reading_->trace->processes))
    reading_->losses.hole(process(), "an action names a rank that has no actions of its own");
  return named;
}

Side RankReader::data(const Arguments& arguments, std::size_t count_at, std::size_t type_at, bool sends) {
  // A negative count asks SimGrid to probe for the size.
  if (!sends && arguments.integer(count_at) < 0) return reading_->amounts.any_size();
  const Side side = reading_->amounts.of(arguments.count(count_at), arguments.type(type_at));
  return !sends && arguments.type(type_at) == derived_type ? reading_->amounts.any_size() : side;
}

void RankReader::read_message(const Arguments& arguments) {
  arguments.expect(3, 4, "PEER TAG COUNT [TYPE]");
  Call call{.function = arguments.verb().function, .comm = Handle::world};
  const bool sends = semantics(call.function).action == Action::send;
  Side& side = sends ? call.send : call.receive;
  side = data(arguments, 2, 3, sends);
  side.peer = peer(arguments, 0, sends);
  side.tag = arguments.tag(1);
  if (semantics(call.function).mode == SendMode::buffered && !std::exchange(has_buffer_, true))
    add({.function = Function::Buffer_attach, .value = ample_buffer_bytes});
  add_message(call);
}

void RankReader::add_message(const Call& call) {
  if (semantics(call.function).form == Form::blocking) return add(call);
  // `wait` cannot tell a wildcard from MPI_PROC_NULL.
  const auto named = [](Rank rank) { return raw(rank) < 0 ? Rank::any : rank; };
  requests_.open(event_of(call), call.send.peer == Rank::none
                                     ? Envelope{named(call.receive.peer), rank_, call.receive.tag}
                                     : Envelope{rank_, named(call.send.peer), call.send.tag});
}

void RankReader::read_exchange(const Arguments& arguments) {
  arguments.expect(4, 6, "SEND-COUNT RECEIVER RECEIVE-COUNT SENDER SEND-TYPE RECEIVE-TYPE");
  Call call{.function = Function::Sendrecv, .comm = Handle::world};
  call.send = data(arguments, 0, 4, true);
  call.receive = data(arguments, 2, 5, false);
  call.send.peer = peer(arguments, 1, true);
  call.receive.peer = peer(arguments, 3, false);
  call.send.tag = call.receive.tag = Tag{0};
  reading_->untagged_exchanges = true;
  add(call);
}

// The peer is the receiver, even of a receive, and the count is in bytes.
void RankReader::read_start(const Arguments& arguments) {
  arguments.expect(3, 4, "RECEIVER TAG BYTES [TYPE]");
  Side side = reading_->amounts.of(arguments.count(2), byte_type);
  side.peer = peer(arguments, 0, true);
  side.tag = arguments.tag(1);
  if (side.peer != rank_) return add_message({.function = Function::Isend, .comm = Handle::world, .send = side});
  reading_->losses.hole(process(), "SimGrid's format leaves out the sender of a persistent receive");
}

void RankReader::read_wait(const Arguments& arguments) {
  const Event event = event_of({arguments.verb().function});
  const bool polls = semantics(event.call.function).form == Form::poll;
  if (arguments.verb().grammar == Grammar::requests) {
    arguments.expect(0, 1, "[COUNT]");
    const std::size_t count = arguments.size() == 0 ? SIZE_MAX : static_cast<std::size_t>(arguments.count(0));
    return polls ? requests_.test_many(event) : requests_.wait_many(event, count);
  }
  arguments.expect(3, 3, "SENDER RECEIVER TAG");
  Envelope envelope{.tag = arguments.tag(2)};
  if (raw(envelope.tag) >= 0 || envelope.tag == Tag::any) {
    envelope.sender = arguments.integer(0) < 0 ? Rank::any : arguments.peer(0, Rank::any);
    envelope.receiver = arguments.integer(1) < 0 ? Rank::any : arguments.peer(1, Rank::any);
  }
  polls ? requests_.test(event, envelope) : requests_.wait(event, envelope);
}

void RankReader::read_collective_call(const Arguments& arguments) {
  const std::size_t ranks = reading_->trace->processes.size();
  const auto collective = read_collective(arguments, rank_, ranks, reading_->amounts);
  if (!collective || raw(collective->call.root) >= static_cast<std::int64_t>(ranks)) {
    return reading_->losses.hole(process(), fmt::format("the counts or the root of {} do not fit the trace's {} ranks",
                                                        arguments.verb().name, ranks));
  }
  if (arguments.verb().wait_tag == 0) {
    add(collective->call);
  } else {
    requests_.open(event_of(collective->call), {.tag = as<Tag>(arguments.verb().wait_tag)});
  }
  pass(collective->work);
}

void RankReader::finish() {
  if (requests_.guessed())
    reading_->losses.hole(process(), "SimGrid's format does not show which requests a wait completed");
  if (!finalized_) reading_->losses.cut(process(), "the actions end before finalize");
  reading_->trace->threads[index(rank_)].events = transcript_.finish();
}

}  // namespace mpirewind::simgrid_format
