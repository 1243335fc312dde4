// The calls that join two groups: MPI_Intercomm_create (MPI 3.1, section 6.6.2), and spawn, accept, connect and join
// (chapter 10). Each side is a collective of its own. Once that is full, its leader's arguments say where the other is.
//
// It owns Freedom::client.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

class Connections final : public Rules {
 public:
  // A side that may go on; see Collectives::connect().
  struct Connected {
    CollectiveId collective = CollectiveId::none;
    CommId made = CommId::none;
    std::uint32_t first_member = 0;
  };

  void open_port(const Step& step) { port_owners_[step.call.text] = step.process; }
  // All members of this side have entered.
  void add_side(CollectiveId id, const CollectiveInstance& collective, State& state, Environment& environment);
  // The sides that add_side() and take() have connected since this was last called.
  std::vector<Connected> take_connected() { return std::exchange(connected_, {}); }
  bool has_waiting_side() const { return !waiting_.empty(); }

  bool asks(Freedom freedom) const override { return freedom == Freedom::client; }
  bool may_ask(const Program& program) const override {
    return program.trace().census.functions[index(Function::Comm_accept)];
  }
  void list_questions(std::vector<OpenQuestion>& open, const State& state) const override;
  bool take(const Choice& choice, State& state, Environment& environment) override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::vector<ProcessId> later_sources(const OpenQuestion& question, const State& state) const override;
  std::uint64_t fingerprint(const State& state) const override;

 private:
  struct WaitingSide {
    CollectiveId collective = CollectiveId::none;
    CommId comm = CommId::none;
    std::uint64_t ordinal = 0;
    Participant first;  // that of member 0
    Action action = Action::accept;
    EventRef event;  // the leader's
    ProcessId leader = ProcessId::none;
    ProcessId other_leader = ProcessId::none;
    std::uint64_t channel = 0;  // the port, or the bridge and tag
    std::int64_t link = 0;      // see Action::accept
  };

  void spawn(const WaitingSide& parents, State& state, Environment& environment);
  std::vector<Option> clients_for(const WaitingSide& accept) const;
  std::optional<std::int64_t> recorded_client(const WaitingSide& accept) const;
  void find_pair(State& state, Environment& environment);
  void pair_up(WaitingSide one, WaitingSide other, State& state);

  std::vector<WaitingSide> waiting_;
  std::vector<Connected> connected_;
  std::map<TextId, ProcessId> port_owners_;
};

}  // namespace mpirewind::mpi
