#pragma once

#include <filesystem>
#include <string>

#include "tools/report/report.hpp"
#include "tools/report/subject.hpp"

namespace mpirewind {

// SARIF 2.1.0. Files under `source_root` get relative paths, which code hosts need to annotate a pull request.
// They tell the runs of one commit apart by `category`.
std::string to_sarif(const Report& report, const Subject& subject, const std::filesystem::path& source_root,
                     const std::string& category);

// The top of the git checkout that holds `folder`, or else `folder` itself.
std::filesystem::path source_root_of(const std::filesystem::path& folder);

}  // namespace mpirewind
