// What the recording's cycles come to if they go on: what grows, and in which cycle each library gives out. It takes
// one untimed run of the recording, however many cycles lie ahead.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "models/setup.hpp"
#include "replay/analysis/resources/attached_buffer.hpp"
#include "replay/analysis/resources/crossing.hpp"
#include "replay/analysis/resources/defect_watch.hpp"
#include "replay/analysis/resources/holdings_watch.hpp"
#include "replay/diagnosis/diagnosis.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

struct ForeseenOverflow {
  BufferUse use;
  std::uint64_t cycle = 0;
};

class Forecast {
 public:
  // `library` is the one that findings speak of. The setup must outlive it.
  Forecast(const Program& recording, const Setup& setup, const Library& library);
  Forecast(const Forecast&) = delete;
  Forecast& operator=(const Forecast&) = delete;

  const Program& program() const { return program_; }
  const std::vector<Library>& libraries() const { return libraries_; }
  const Library& library() const { return libraries_.front(); }
  // Null if nothing repeats.
  const Cycles* cycles() const { return program_.cycles(); }

  // One for each ceiling and holder, earliest first. Ceilings that the recording disproves are left out.
  const std::vector<Shortage>& shortages() const { return shortages_; }
  // Of the calls that did not return, and that could have met a ceiling.
  const std::vector<Demand>& failed_demands() const { return failed_demands_; }
  // The earliest of each defect of each library, if it lies in a cycle.
  const std::vector<Encounter>& defects() const { return defects_; }
  const std::optional<ForeseenOverflow>& overflow() const { return overflow_; }

  // In each period of Cycles::steady, for the holders for which anything grows.
  const std::map<Holder, Holdings>& growth() const { return growth_; }
  // The greatest use of its resource by its holder in each recorded cycle. This takes another run.
  UsageByCycle use_by_cycle(const Shortage& shortage) const;

 private:
  // What one holder held in the cycles.
  struct Record {
    std::vector<CyclePeaks> of_holdings;  // of those that no allocation site accounts for
    std::vector<SteadyHighs> of_ceilings;
    Holdings most;  // in the steady cycles
  };

  struct GrowingPart {
    Holding holding = Holding::communicator;
    GrowthLaw law;
  };

  struct BufferRecord {
    RisingAmount bytes;
    BufferUse fullest;
  };

  void run(std::vector<Observer*> observers, AttachedBuffers::Listener on_use = {}) const;
  void follow(const Demand& demand);
  void follow(const BufferUse& use);
  void list_shortages(const HoldingsWatch& holdings);
  std::vector<GrowingPart> growing_parts(Holder holder, const Record& record) const;
  void look_ahead(Holder holder, const Record& record);
  void foresee_overflow();
  void foresee_by_count(const Encounter& suspected);

  const Setup* setup_;
  Program program_;
  std::vector<Library> libraries_;
  std::vector<Ceiling> ceilings_;

  std::map<Holder, Record> records_;
  std::map<EventRef, BufferRecord> buffers_;  // by the call that attached it
  std::vector<Shortage> shortages_;
  std::vector<Demand> failed_demands_;
  std::vector<Encounter> defects_;
  std::optional<ForeseenOverflow> overflow_;
  std::map<Holder, Holdings> growth_;
};

// The most cycles that a Growth lists.
inline constexpr std::size_t charted_cycles_max = 10'000;

}  // namespace mpirewind
