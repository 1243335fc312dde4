#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <map>

#include "tools/report/groups.hpp"
#include "tools/report/html/figures.hpp"
#include "tools/report/html/svg.hpp"
#include "tools/report/phrases.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace wait_picture {
namespace {

constexpr std::size_t row_nodes_max = 4;
constexpr Point node_size{244, 84};
constexpr Point node_gap{48, 56};
constexpr double arc_height = 30;
constexpr double margin = 8;
constexpr std::size_t node_letters_max = 31;

struct Node {
  SiteGroup group;
  std::size_t places = 1;  // more if it stands for the groups that found no room
  Point corner;

  double middle() const { return corner.x + node_size.x / 2; }
};

// Folds the groups beyond the row's room into its last node.
std::vector<Node> make_row(std::vector<SiteGroup> groups) {
  std::vector<Node> row;
  for (SiteGroup& group : groups) {
    if (row.size() < row_nodes_max) {
      row.push_back({std::move(group)});
    } else {
      row.back().group.sites.insert(row.back().group.sites.end(), group.sites.begin(), group.sites.end());
      ++row.back().places;
    }
  }
  return row;
}

// A cycle reads best rank by rank. Ranks leave their groups if all then have room, or if there is just one group.
std::vector<SiteGroup> unfold(std::span<const SiteGroup> groups) {
  std::size_t ranks = 0;
  for (const SiteGroup& group : groups) ranks += group.sites.size();
  std::size_t room = groups.size() == 1 || ranks <= row_nodes_max ? row_nodes_max - groups.size() : 0;
  std::vector<SiteGroup> unfolded;
  for (SiteGroup group : groups) {
    for (; room > 0 && group.first().waits_for != group.sites.back()->waits_for; --room) {
      unfolded.push_back({{group.sites.front()}, group.culprit});
      group.sites.erase(group.sites.begin());
    }
    unfolded.push_back(std::move(group));
  }
  return unfolded;
}

// Where it can, puts next to each node one that it waits for, which keeps the arrows short.
void line_up(std::vector<Node>& row) {
  for (auto node = row.begin(); node != row.end() && node + 1 != row.end(); ++node) {
    const std::vector<std::string>& awaited = node->group.first().waits_for;
    const auto next = std::find_if(node + 1, row.end(), [&](const Node& other) {
      return std::ranges::find_first_of(other.group.sites, awaited, {}, &Site::process) != other.group.sites.end();
    });
    if (next != row.end()) std::rotate(node + 1, next, next + 1);
  }
}

std::vector<Node> place_nodes(const Finding& finding) {
  const std::vector<SiteGroup> groups = group_threads(finding);
  const auto victims = std::ranges::find_if(groups, &SiteGroup::victim);
  std::array rows = {make_row(unfold({groups.begin(), victims})), make_row({victims, groups.end()})};
  const std::size_t columns = std::max(rows[0].size(), rows[1].size());
  std::vector<Node> nodes;
  double top = 0;
  for (std::vector<Node>& row : rows) {
    line_up(row);
    double column = static_cast<double>(columns - row.size()) / 2;
    for (const Node& node : row) {
      nodes.push_back(node);
      nodes.back().corner = {margin + column++ * (node_size.x + node_gap.x), top};
    }
    if (!row.empty()) top += node_size.y + node_gap.y;
  }
  return nodes;
}

// For each pair of nodes, whether one of several would do.
using Edges = std::map<std::pair<std::size_t, std::size_t>, bool>;

Edges find_edges(const std::vector<Node>& nodes) {
  std::map<std::string_view, std::size_t> node_of;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const Site* site : nodes[node].group.sites) node_of.emplace(site->process, node);
  }
  Edges edges;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const Site* site : nodes[node].group.sites) {
      for (const std::string& other : site->waits_for) {
        if (node_of.contains(other)) edges.emplace(std::pair(node, node_of[other]), site->waits_for_any);
      }
    }
  }
  return edges;
}

void draw_edge(Svg& svg, const Node& from, const Node& to, bool mutual, const std::string& classes) {
  const double reach = to.middle() - from.middle();
  const double side = reach < 0 ? -1 : 1;
  if (from.corner.y != to.corner.y) {
    const double up = from.corner.y > to.corner.y ? 1 : 0;
    svg.arrow({from.middle() + reach / 8, from.corner.y + (1 - up) * node_size.y},
              {to.middle() - reach / 8, to.corner.y + up * node_size.y}, classes);
  } else if (std::abs(reach) == node_size.x + node_gap.x) {
    const double y = from.corner.y + node_size.y / 2 - (mutual ? side * 12 : 0);
    svg.arrow({from.middle() + side * node_size.x / 2, y}, {to.middle() - side * node_size.x / 2, y}, classes);
  } else {  // round the row, on the side away from the other row
    const bool below = from.group.victim();
    const double y = from.corner.y + (below ? node_size.y : 0);
    const double outer = mutual && reach < 0 ? 1 : 0;  // keeps two opposite arcs apart
    const double height = (below ? 1 : -1) * ((2 + outer) * arc_height + std::abs(reach) / 20);
    const double inset = reach == 0 ? -28 : side * (80 - 36 * outer);
    svg.arrow({from.middle() + inset, y}, {from.middle() + reach / 2, y + height}, {to.middle() - inset, y}, classes);
  }
}

void draw_node(Svg& svg, const Node& node) {
  const SiteGroup& group = node.group;
  const Site& site = group.first();
  const std::string_view role = group.culprit ? "culprit" : group.victim() ? "victim" : "party";
  const std::string who = fold_processes(group.sites);
  const std::string activity =
      node.places > 1 ? fmt::format("at {} other places", node.places) : phrase_activity(group);
  const Frame* const frame = node.places == 1 ? shown_frame(site.stack) : nullptr;
  const std::string tag = group.culprit ? "culprit" : group.victim() ? "only waiting" : "involved";
  const auto at = [&](double y) { return Point{node.middle(), node.corner.y + y}; };
  svg.box(node.corner, node_size, role, who + ": " + activity);
  svg.text(at(17), group.sites.size() > 1 ? fmt::format("{} · {}", tag, format_count(group.sites.size(), "rank")) : tag,
           fmt::format("tag {}", role));
  svg.text(at(37), who, "name", node_letters_max - 4);
  svg.text(at(56), boost::erase_first_copy(activity, ", MPI_COMM_WORLD"), "code", node_letters_max);
  if (frame != nullptr) svg.text(at(73), place_of(*frame), "code strong", node_letters_max);
}

}  // namespace
}  // namespace wait_picture

std::string draw_wait_graph(const Finding& finding) {
  using namespace wait_picture;
  const std::vector<Node> nodes = place_nodes(finding);
  const Edges edges = find_edges(nodes);
  if (edges.empty()) return "";
  Svg svg;
  double width = 0;
  for (const Node& node : nodes) {
    draw_node(svg, node);
    width = std::max(width, node.corner.x + node_size.x + margin);
  }
  for (const auto& [ends, any] : edges) {
    const Node& from = nodes[ends.first];
    const Node& to = nodes[ends.second];
    if (from.group.victim() && ends.first == ends.second) continue;
    draw_edge(svg, from, to, edges.contains({ends.second, ends.first}),
              fmt::format("{}{}", from.group.victim() ? "victim" : "culprit", any ? " dashed" : ""));
  }
  return svg.finish(width, "who waits for whom");
}

}  // namespace mpirewind
