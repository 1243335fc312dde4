#pragma once

#include <string_view>

namespace mpirewind {

// Red is kept for culprits and failures, so that the eye finds them first. No meaning rests on colour alone.
constexpr std::string_view html_style = R"css(
:root { --ink: #1c2330; --faint: #5b6577; --rule: #d5dae3; --red: #b91c1c; --pale-red: #fde8e8; --amber: #92590a;
  --pale-amber: #fef3d7; --green: #166534; --blue: #1d4ed8; --mono: ui-monospace, "DejaVu Sans Mono", Menlo, monospace; }
* { box-sizing: border-box; }
body { margin: 0; color: var(--ink); background: #f3f5f8; font: 15px/1.45 system-ui, "DejaVu Sans", sans-serif; }
header { padding: 12px max(24px, 50% - 600px); color: #fff; }
header h1 { display: inline; margin-right: 14px; font-size: 22px; text-transform: uppercase; letter-spacing: .04em; }
header.fail { background: var(--red); } header.pass { background: var(--green); }
header.inconclusive { background: var(--amber); }
main { max-width: 1248px; margin: auto; padding: 0 24px 24px; overflow-wrap: anywhere; }
section { margin-top: 18px; padding: 18px 24px; background: #fff; border: 1px solid var(--rule); border-radius: 8px; }
h2 { margin: 0 0 4px; font-size: 20px; line-height: 1.3; }
h3 { margin: 22px 0 6px; font-size: 13px; color: var(--faint); text-transform: uppercase; letter-spacing: .06em; }
h4 { margin: 0 0 4px; font-size: 15px; }
p { margin: 4px 0; }
code, pre { font: 13px/1.5 var(--mono); }
.kind { margin-right: 8px; padding: 2px 9px; border-radius: 5px; font-size: 14px; vertical-align: 2px; color: #fff;
  background: var(--amber); white-space: nowrap; }
.kind.error { background: var(--red); }
.hint { font-size: 13px; color: var(--faint); }
.roots { display: flex; flex-wrap: wrap; gap: 0 12px; margin-bottom: 12px; }
.root { flex: 1 1 480px; min-width: 0; margin-top: 12px; padding: 10px 14px; border-left: 5px solid var(--red); background: #fff6f6; }
.root b, .root b code { font-size: 16px; font-weight: 700; }
.source { margin: 8px 0 0; padding: 6px 0; background: #fff; border: 1px solid var(--rule); }
.source span { display: block; padding: 0 12px 0 11ch; text-indent: -11ch; white-space: pre-wrap; }
.source i { font-style: normal; color: var(--faint); user-select: none; }
.source .here { background: #fbd0d0; font-weight: 700; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 3px 14px; margin: 6px 0; }
dt { color: var(--faint); } dd { grid-column: 2; margin: 0; }
dd code { padding: 2px 6px; background: #eef1f6; border-radius: 4px; user-select: all; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
td, th { padding: 4px 16px 4px 0; text-align: left; vertical-align: top; border-top: 1px solid var(--rule); }
tr.culprit th, td.fail { color: var(--red); font-weight: 700; }
.panes { display: flex; flex-wrap: wrap; gap: 8px 24px; justify-content: center; align-items: flex-start; }
.panes > figure { flex: 1 1 420px; min-width: 0; margin: 0; padding: 8px; text-align: center;
  border: 1px solid var(--rule); border-radius: 8px; }
svg { max-width: 100%; }
svg text { fill: var(--ink); text-anchor: middle; font-size: 13px; pointer-events: none; }
svg .start { text-anchor: start; } svg .end { text-anchor: end; }
svg .name { font-size: 15px; font-weight: 700; } svg .strong { font-weight: 700; } svg .small { font-size: 11px; }
svg .code { font: 12px var(--mono); } svg .code.strong { font-weight: 700; }
svg .faint { fill: var(--faint); } svg .alarm { fill: var(--red); font-weight: 700; }
svg .halo { stroke: #fff; stroke-width: 6; paint-order: stroke; }
svg .tag { font-size: 10px; font-weight: 700; letter-spacing: .08em; text-transform: uppercase; fill: var(--faint); }
svg .tag.culprit { fill: var(--red); }
rect { fill: #f3f5f8; stroke: #aab2c0; }
rect.culprit, rect.fail { fill: var(--pale-red); stroke: var(--red); stroke-width: 2.5; }
rect.victim, rect.inconclusive { fill: var(--pale-amber); stroke: #c9a24d; }
rect.changed, rect.party { fill: #e3ecff; stroke: var(--blue); stroke-width: 2; }
rect.pass { fill: #bfe3c9; stroke: var(--green); }
circle { fill: var(--blue); } circle.fail { fill: var(--red); }
path { fill: none; }
.grid { stroke: var(--rule); } .axis { stroke: var(--faint); } .series { stroke: var(--blue); stroke-width: 2; }
.ceiling { stroke: var(--red); stroke-width: 2; }
.arrow { color: var(--faint); } .arrow.culprit { color: var(--red); } .arrow.changed { color: var(--blue); }
.arrow path { stroke: currentColor; stroke-width: 2.5; } .arrow.thin path, .arrow.victim path { stroke-width: 1.4; }
.arrow polygon { fill: currentColor; }
path.dashed, .dashed path { stroke-dasharray: 6 4; }
)css";

}  // namespace mpirewind
