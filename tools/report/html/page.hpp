// One page that needs no network, no script and no other file, so that it can be attached to a ticket.
#pragma once

#include <string>
#include <vector>

#include "tools/report/html/figures.hpp"
#include "tools/report/report.hpp"
#include "tools/report/subject.hpp"

namespace mpirewind {

std::string to_html(const Report& report, const Subject& subject);

// `conclusions` are such lines as where the verdict turns.
std::string sweep_to_html(const Sweep& sweep, const std::vector<std::string>& conclusions);

}  // namespace mpirewind
