// How much a run holds at once can depend on who is quick. Without a clock we take an extreme, by making some calls
// wait for as long as anything else can move. The recording's matches hold, so each such run is one that MPI allows.
// At either pace a spawn waits, so that children which can end have ended.
#pragma once

#include <vector>

#include "models/setup.hpp"
#include "replay/analysis/resources/attached_buffer.hpp"

namespace mpirewind {

enum class Pace : std::uint8_t {
  prompt_receivers,  // a buffered send waits for room, so what runs out here runs out in every order
  late_receivers,    // receivers take turns, and each rests again once it has had to wait
};

// `library` says which sends are buffered. Gives what became of the attached buffers.
AttachedBuffers run_paced(const Program& program, const Setup& setup, const Library& library, Pace pace,
                          std::vector<Observer*> observers = {}, AttachedBuffers::Listener on_use = {});

}  // namespace mpirewind
