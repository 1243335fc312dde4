#include "tools/report/retrace.hpp"

#include "models/setup.hpp"
#include "replay/witnesses/witness.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/along_witness.hpp"
#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {

void retrace(const Trace& trace, std::string_view witness_text, Observer& observer) {
  const Witness witness = witness_text.empty() ? Witness{} : parse_witness(trace, witness_text, "witness");
  const Program program(trace, witness.what_if.scale_messages.value_or(1));
  const Setup setup = load_setup(program.trace(), witness.what_if, DefaultLibrary::portable);
  AsRecorded as_recorded;
  AlongWitness along_witness(witness.choices, witness.explores);
  run({program,
       witness_text.empty() ? static_cast<Strategy&>(as_recorded) : along_witness,
       LibraryBehaviour::of(setup.chosen, setup.placement),
       {&observer}});
}

}  // namespace mpirewind
