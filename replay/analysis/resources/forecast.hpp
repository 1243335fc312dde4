// What the recording's cycles come to if they go on: what grows, and in which cycle each library gives out. It takes
// one untimed run of the recording, however many cycles lie ahead.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "models/setup.hpp"
#include "replay/analysis/resources/attached_buffer.hpp"
#include "replay/analysis/resources/defect_watch.hpp"
#include "replay/analysis/resources/ledger.hpp"
#include "replay/analysis/resources/trend.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

// A ceiling that is exceeded, in the recorded calls or in a later repetition of one.
struct Shortage : Breach {
  std::optional<std::uint64_t> cycle;  // counted from 1; nothing outside the cycles
  bool ahead = false;
};

struct ForeseenDefect {
  const Library* library = nullptr;
  Encounter encounter;
  std::uint64_t cycle = 0;
};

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

  // One for each ceiling and account, earliest first. Ceilings that the recording disproves are left out.
  const std::vector<Shortage>& shortages() const { return shortages_; }
  // Of the calls that did not return, and that could have met a ceiling.
  const std::vector<Demand>& failed_demands() const { return failed_demands_; }
  // The earliest of each defect of each library, if it lies in a cycle.
  const std::vector<ForeseenDefect>& defects() const { return defects_; }
  const std::optional<ForeseenOverflow>& overflow() const { return overflow_; }

  // In each period of Cycles::steady, for the accounts in which anything grows.
  const std::map<Account, Holdings>& growth() const { return growth_; }
  // The account's greatest use in each recorded cycle. This takes another run.
  std::vector<std::uint64_t> use_by_cycle(Account account, const Supply& supply) const;

 private:
  struct Trends {
    std::vector<Trend> of_holdings;
    std::vector<Trend> of_ceilings;
  };

  void run(std::span<Observer* const> observers, AttachedBuffers& buffers) const;
  void follow(const Demand& demand);
  void list_shortages(const Ledger& ledger);
  void look_ahead(Account account, const Trends& trends);
  void foresee_defects(const Library& library, const DefectWatch& watch);
  void foresee_by_count(const Library& library, const KnownDefect& defect);

  const Setup* setup_;
  Program program_;
  std::vector<Library> libraries_;
  std::vector<Ceiling> ceilings_;

  std::map<Account, Trends> trends_;
  std::vector<Shortage> shortages_;
  std::vector<Demand> failed_demands_;
  std::vector<ForeseenDefect> defects_;
  std::optional<ForeseenOverflow> overflow_;
  std::map<Account, Holdings> growth_;
};

// The most cycles that a Growth lists.
inline constexpr std::size_t charted_cycles_max = 10'000;

}  // namespace mpirewind
