// Renders the report from the JSON in the #data element. Stored text enters the DOM only as text
// nodes. Every table is paginated, so the size of the DOM does not depend on that of the ledger.
"use strict";

/**
 * @typedef {object} ReportData Written by client/cli/commands/report.c.
 * @property {string} as_of
 * @property {string} ledger The file name.
 * @property {number} entries
 * @property {string} head
 * @property {{metric: string, better: string}[]} contracts
 * @property {Reason[]} reasons
 * @property {string[]} columns
 * @property {unknown[][]} artifacts Each is the values of an Artifact, in the order of `columns`.
 */

/** @typedef {{reason: string, status: string, explanation: string, remedy: ?string}} Reason */

/** @typedef {number | "nan" | "inf" | "-inf"} Score */

/**
 * @typedef {object} Artifact
 * @property {string} id
 * @property {string} kind
 * @property {string} metric
 * @property {?string} evaluation
 * @property {?string} metric_version
 * @property {string} status
 * @property {string} reason
 * @property {Score} score
 * @property {?string} supersedes
 * @property {?string} superseded_by
 * @property {?{id: string, status: string, score: Score}} replacement
 * @property {?Record<string, string>} labels
 * @property {string} [searchText] Cached by getSearchText.
 */

/**
 * @typedef {object} Comparison An original score, and the valid score at the end of its lineage.
 * @property {Artifact} artifact
 * @property {number} oldScore
 * @property {?number} currentScore null if the latest score is not valid or has another metric.
 */

/** @typedef {Comparison & {currentScore: number}} ValidComparison */

/**
 * @typedef {object} RankChange
 * @property {Comparison} comparison
 * @property {?{from: number, to: number, total: number}} ranks null if it has no current score.
 */

/**
 * @template Row
 * @typedef {[title: Node | string, renderCell: (row: Row) => Node | string | null | undefined,
 *            className?: string]} Column
 */

const PAGE_ROW_COUNT = 25;
const COMPACT_PAGE_ROW_COUNT = 8;

const STATUS_DESCRIPTIONS = {
  valid: "The evidence supports the score.",
  recomputable: "Unconfirmed, but the inputs are retained.",
  hold: "The score requires manual review.",
  quarantined: "No evidence supports the score.",
};

/**
 * A superseded score fails the gate regardless of its status, so the page lists that as a reason.
 * @type {Reason}
 */
const SUPERSEDED_REASON = {
  reason: "superseded",
  status: "",
  explanation: "A newer score replaces it.",
  remedy: "Publish the replacement, if it is valid.",
};

/** @type {ReportData} */
const report = JSON.parse(getElement("#data", HTMLScriptElement).text);
const artifacts = report.artifacts.map((values) => /** @type {Artifact} */ (
  Object.fromEntries(report.columns.map((name, index) => [name, values[index]]))
));
const contractsByMetric = new Map(report.contracts.map((contract) => [contract.metric, contract]));
const reasonsByName = new Map(
  [...report.reasons, SUPERSEDED_REASON].map((reason) => [reason.reason, reason]),
);

/**
 * Returns "lower", "higher" or "zero", which a metric inherits from its base metric, or undefined if
 * it has no contract.
 * @param {string} metric
 */
const getDirection = (metric) =>
  contractsByMetric.get(metric.replace(/^(weighted-)?(multi-output-)?|@.*/g, ""))?.better;

/** @param {number} count */
const formatCount = (count) => count.toLocaleString("en-US");

/** @param {number} value */
const formatRounded = (value) => String(Number(value.toPrecision(6)));

/** @param {Artifact} artifact */
const formatLabels = (artifact) =>
  Object.entries(artifact.labels ?? {}).map(([key, value]) => `${key}=${value}`).join(", ");

/** @param {Artifact} artifact */
const isPublishable = (artifact) => artifact.status === "valid" && !artifact.superseded_by;

/** @param {Artifact} artifact */
const getDisplayedReason = (artifact) =>
  artifact.superseded_by ? SUPERSEDED_REASON.reason : artifact.reason;

/**
 * @param {Comparison} comparison
 * @returns {comparison is ValidComparison}
 */
const hasCurrentScore = (comparison) => comparison.currentScore !== null;

/**
 * @template {Element} Type
 * @param {string} selector
 * @param {new () => Type} type
 */
function getElement(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`no ${type.name} matches ${selector}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | undefined} className
 * @param {...(Node | string)} children
 */
function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} status */
const createStatusLabel = (status) =>
  createElement("span", status in STATUS_DESCRIPTIONS ? status : "", status);

/**
 * Appends a table and its pager to a section, and returns a function that sets its rows.
 * @template Row
 * @param {string} sectionSelector
 * @param {Column<Row>[]} columns
 * @param {string} emptyMessage Replaces the table if there are no rows.
 * @param {number} pageRowCount
 * @returns {(rows: Row[]) => void}
 */
function createPaginatedTable(sectionSelector, columns, emptyMessage, pageRowCount) {
  const headers = columns.map(([title, , className]) => createElement("th", className, title));
  const head = createElement("thead", "", createElement("tr", "", ...headers));
  const body = createElement("tbody", "");
  const table = createElement("table", "", head, body);
  const pager = createElement("p", "pager");
  getElement(sectionSelector, HTMLElement).append(table, pager);

  /** @param {Row} row */
  const createRow = (row) => createElement("tr", "", ...columns.map(
    ([, renderCell, className]) => createElement("td", className, renderCell(row) ?? ""),
  ));

  /** @param {Row[]} rows */
  function renderPage(rows, startIndex = 0) {
    const endIndex = Math.min(startIndex + pageRowCount, rows.length);
    /** @type {(title: string, targetIndex: number) => HTMLButtonElement} */
    const createPageButton = (title, targetIndex) =>
      Object.assign(createElement("button", "", title), {
        disabled: targetIndex < 0 || targetIndex >= rows.length,
        onclick: () => renderPage(rows, targetIndex),
      });

    body.replaceChildren(...rows.slice(startIndex, endIndex).map(createRow));
    table.hidden = rows.length === 0;
    pager.replaceChildren(rows.length === 0 ? emptyMessage : "");
    if (rows.length > pageRowCount) {
      pager.append(
        createPageButton("Previous", startIndex - pageRowCount),
        createPageButton("Next", endIndex),
        `${formatCount(startIndex + 1)} to ${formatCount(endIndex)} of ${formatCount(rows.length)}`,
      );
    }
  }
  return renderPage;
}

/** @param {Artifact[]} group */
const countSuperseded = (group) => group.filter((artifact) => artifact.superseded_by).length;

function renderSummary() {
  const artifactsByStatus = Map.groupBy(artifacts, (artifact) => artifact.status);
  const publishableCount = artifacts.filter(isPublishable).length;
  const supersededCount = countSuperseded(artifacts);
  const unresolvedCount = artifacts.length - publishableCount - supersededCount;
  const time = report.as_of.replace(/T(\d\d:\d\d:\d\d)\.\d+Z$/, " $1 UTC");
  const ratio = `${formatCount(publishableCount)} of ${formatCount(artifacts.length)}`;

  getElement("#summary", HTMLElement).append(
    createElement("strong", "", `${ratio} may be published`),
    ` as of ${time}. Superseded: ${formatCount(supersededCount)}.`,
    ` Unresolved or retracted: ${formatCount(unresolvedCount)}.`,
  );
  for (const [status, description] of Object.entries(STATUS_DESCRIPTIONS)) {
    const group = artifactsByStatus.get(status) ?? [];
    const count = countSuperseded(group);
    const note = count ? `${description} ${formatCount(count)} superseded.` : description;
    getElement("#cards", HTMLElement).append(createElement(
      "div", status,
      createElement("strong", "", formatCount(group.length)), status,
      createElement("p", "note", note),
    ));
  }
  getElement("#chain", HTMLElement).append(
    `Generated from the first ${formatCount(report.entries)} entries of ${report.ledger}.`,
  );
  getElement("#verify", HTMLElement).append(`pairscore verify --head ${report.head}`);
}

/** @param {Artifact} artifact */
const getVersionName = (artifact) =>
  artifact.kind === "import" ? (artifact.metric_version ?? "(not logged)") : "(pairscore)";

function renderVersions() {
  const rows = [...Map.groupBy(artifacts, getVersionName)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([name, group]) => ({ name, byStatus: Map.groupBy(group, ({ status }) => status) }));
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [["version", (row) => row.name]];

  for (const status of Object.keys(STATUS_DESCRIPTIONS)) {
    columns.push([createStatusLabel(status), (row) => {
      const group = row.byStatus.get(status);
      return group && formatCount(group.length);
    }, "number"]);
  }
  const emptyMessage = "The ledger contains no scores.";
  createPaginatedTable("#versions", columns, emptyMessage, COMPACT_PAGE_ROW_COUNT)(rows);
}

/**
 * Returns a comparison for each finite score that supersedes no other.
 * @returns {Comparison[]}
 */
function buildComparisons() {
  return artifacts.flatMap((artifact) => {
    if (artifact.supersedes || typeof artifact.score !== "number") return [];
    const latest = artifact.superseded_by ? artifact.replacement : artifact;
    const currentScore =
      latest?.status === "valid" && typeof latest.score === "number" ? latest.score : null;
    return { artifact, oldScore: artifact.score, currentScore };
  });
}

/**
 * Both axes use this scale, so that an unchanged score lies on the diagonal. `normalize` maps a
 * score to the range from 0 to 1.
 * @param {ValidComparison[]} points
 * @returns {{ticks: number[], isLogarithmic: boolean, normalize: (value: number) => number}}
 */
function createScale(points) {
  const values = points.flatMap((point) => [point.oldScore, point.currentScore]);
  const minimum = values.reduce((a, b) => Math.min(a, b));
  const maximum = values.reduce((a, b) => Math.max(a, b));
  const isLogarithmic = minimum > 0 && maximum / minimum > 50;
  /** @param {number} value */
  const transform = (value) => (isLogarithmic ? Math.log10(value) : value);
  const [low, high] = [transform(minimum), transform(maximum)];
  const margin = (high - low) * 0.06 || Math.abs(high) * 0.06 || 1;
  const start = low - margin;
  const span = high + margin - start;
  const unit = 10 ** Math.floor(Math.log10(span / 5));
  const linearStep = ([1, 2, 5].find((factor) => span / (factor * unit) <= 7) ?? 10) * unit;
  const step = isLogarithmic ? Math.ceil(span / 7) : linearStep;
  const ticks = Array.from({ length: 8 }, (_, index) => (Math.ceil(start / step) + index) * step)
    .filter((tick) => tick <= start + span)
    .map((tick) => (isLogarithmic ? 10 ** tick : tick));
  return { ticks, isLogarithmic, normalize: (value) => (transform(value) - start) / span };
}

/** @param {number} tick */
function formatTick(tick) {
  const isFixedPoint = tick === 0 || (Math.abs(tick) >= 1e-3 && Math.abs(tick) < 1e6);
  return isFixedPoint ? formatRounded(tick) : Number(formatRounded(tick)).toExponential();
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} caption Also describes the point under the pointer.
 * @param {ValidComparison[]} points
 */
function drawScatterPlot(canvas, caption, points) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [left, bottom, top, right] = [64, height - 40, 6, width - 12];
  const scale = createScale(points);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  /** @param {number} value */
  const getX = (value) => left + scale.normalize(value) * (right - left);
  /** @param {number} value */
  const getY = (value) => bottom - scale.normalize(value) * (bottom - top);
  /** @param {string} name */
  const getColor = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
  /** @type {(colorName: string, x1: number, y1: number, x2: number, y2: number) => void} */
  const drawLine = (colorName, x1, y1, x2, y2) => {
    context.strokeStyle = getColor(colorName);
    context.stroke(new Path2D(`M${x1} ${y1}L${x2} ${y2}`));
  };

  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.fillStyle = getColor("muted");
  for (const tick of scale.ticks) {
    drawLine("border", getX(tick), top, getX(tick), bottom);
    drawLine("border", left, getY(tick), right, getY(tick));
    context.textAlign = "right";
    context.fillText(formatTick(tick), left - 6, getY(tick) + 4);
    context.textAlign = "center";
    context.fillText(formatTick(tick), getX(tick), bottom + 16);
  }
  drawLine("muted", left, bottom, right, top);
  context.fillText("old score", (left + right) / 2, height - 4);
  context.rotate(-Math.PI / 2);
  context.fillText("recomputed", -(top + bottom) / 2, 10);
  context.rotate(Math.PI / 2);

  const isDense = points.length > 1000;
  context.fillStyle = getColor("recomputable");
  context.globalAlpha = isDense ? 0.4 : 0.85;
  for (const point of points) {
    context.beginPath();
    context.arc(getX(point.oldScore), getY(point.currentScore), isDense ? 1.5 : 4, 0, 2 * Math.PI);
    context.fill();
  }

  const summary =
    `${formatCount(points.length)} replaced. A score on the diagonal did not change.` +
    (scale.isLogarithmic ? " Log axes." : "");
  caption.textContent = summary;
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    /** @param {ValidComparison} point */
    const getDistance = (point) =>
      Math.hypot(getX(point.oldScore) - offsetX, getY(point.currentScore) - offsetY);
    const nearest = points.reduce((a, b) => (getDistance(b) < getDistance(a) ? b : a));
    caption.textContent = getDistance(nearest) < 12
      ? `${nearest.artifact.id}: ${nearest.oldScore} → ${nearest.currentScore}`
      : summary;
  };
}

/** @param {Comparison[]} comparisons */
function renderPlot(comparisons) {
  const canvas = getElement("#plot canvas", HTMLCanvasElement);
  const metricSelect = getElement("#plot select", HTMLSelectElement);
  const caption = getElement("#plot .note", HTMLElement);
  const points = comparisons.filter(hasCurrentScore).filter(({ artifact }) => artifact.replacement);
  const pointsByMetric = Map.groupBy(points, ({ artifact }) => artifact.metric);

  if (points.length === 0) {
    canvas.hidden = metricSelect.hidden = true;
    caption.textContent = "No score has a valid replacement.";
    return;
  }
  metricSelect.append(...[...pointsByMetric.keys()].map((metric) => new Option(metric)));
  const redrawPlot = () =>
    drawScatterPlot(canvas, caption, pointsByMetric.get(metricSelect.value) ?? []);
  metricSelect.onchange = window.onresize = redrawPlot;
  redrawPlot();
}

/**
 * Returns the rank of each item of `group`, in the order of `group`. The best score has rank 1, and
 * equal scores have the same rank.
 * @template {"oldScore" | "currentScore"} Key
 * @param {(Comparison & Record<Key, number>)[]} group Comparisons of one metric.
 * @param {Key} key
 * @returns {number[]}
 */
function computeRanks(group, key) {
  const direction = getDirection(group[0]?.artifact.metric ?? "");
  const sign = direction === "higher" ? -1 : 1;
  const scores = group.map(({ [key]: score }) => (direction === "zero" ? Math.abs(score) : score));
  const ranksByScore = new Map();
  scores.toSorted((a, b) => sign * (a - b)).forEach((score, index) => {
    if (!ranksByScore.has(score)) ranksByScore.set(score, index + 1);
  });
  return scores.map((score) => ranksByScore.get(score));
}

/**
 * Returns the former leaders that have no current score, followed by the scores whose rank changed.
 * @param {Comparison[]} group
 * @returns {RankChange[]}
 */
function findRankChanges(group) {
  const overallRanks = computeRanks(group, "oldScore");
  const unrankedLeaders = group
    .filter((comparison, index) =>
      group.length > 1 && overallRanks[index] === 1 && !hasCurrentScore(comparison))
    .map((comparison) => ({ comparison, ranks: null }));
  const ranked = group.filter(hasCurrentScore);
  const oldRanks = computeRanks(ranked, "oldScore");
  const currentRanks = computeRanks(ranked, "currentScore");
  const changes = ranked
    .map((comparison, index) => ({
      comparison,
      ranks: { from: oldRanks[index], to: currentRanks[index], total: ranked.length },
    }))
    .filter(({ ranks }) => ranks.from !== ranks.to)
    .sort((a, b) => a.ranks.to - b.ranks.to);
  return [...unrankedLeaders, ...changes];
}

/**
 * @template {"oldScore" | "currentScore"} Key
 * @param {(Comparison & Record<Key, number>)[]} group
 * @param {Key} key
 * @returns {string | undefined} undefined if `group` is empty.
 */
const findLeaderId = (group, key) => group[computeRanks(group, key).indexOf(1)]?.artifact.id;

/** @param {Comparison[]} group The comparisons of one evaluation and metric. */
const buildRanking = (group) => ({
  evaluation: group[0].artifact.evaluation ?? "",
  metric: group[0].artifact.metric,
  changes: findRankChanges(group),
  oldLeaderId: findLeaderId(group, "oldScore"),
  currentLeaderId: findLeaderId(group.filter(hasCurrentScore), "currentScore"),
});

/** @typedef {ReturnType<typeof buildRanking>} Ranking */

/** @param {Ranking} ranking */
const hasNewLeader = (ranking) => ranking.oldLeaderId !== ranking.currentLeaderId;

/** @param {RankChange} change */
function createRankLabel({ ranks }) {
  if (!ranks) return createElement("span", "quarantined", "1 → unranked");
  const text = `${ranks.from} → ${ranks.to} of ${formatCount(ranks.total)}`;
  return createElement("span", ranks.to < ranks.from ? "valid" : "quarantined", text);
}

/** @param {Comparison[]} comparisons */
function renderRankings(comparisons) {
  const groups = Map.groupBy(
    // Without a contract, it is unknown whether a higher or a lower score is better.
    comparisons.filter(
      ({ artifact }) => artifact.evaluation && getDirection(artifact.metric),
    ),
    ({ artifact }) => `${artifact.metric} ${artifact.evaluation}`,
  );
  const rankings = [...groups.values()]
    .map(buildRanking)
    .filter((ranking) => ranking.changes.length > 0)
    .sort((a, b) => Number(hasNewLeader(b)) - Number(hasNewLeader(a)));

  /** @type {(changes: RankChange[]) => void} */
  const setChangeRows = createPaginatedTable("#rank-changes", [
    ["id", ({ comparison }) => comparison.artifact.id],
    ["rank", createRankLabel],
    ["old score", ({ comparison }) => formatRounded(comparison.oldScore), "number"],
    ["current", ({ comparison }) =>
      (hasCurrentScore(comparison) ? formatRounded(comparison.currentScore) : ""), "number"],
    ["labels", ({ comparison }) => formatLabels(comparison.artifact)],
  ], "", COMPACT_PAGE_ROW_COUNT);

  /** @param {Ranking} ranking */
  function selectRanking({ evaluation, metric, changes }) {
    const heading = getElement("#rank-changes h2", HTMLElement);
    heading.textContent = `Rank changes in ${evaluation}, by ${metric}`;
    setChangeRows(changes);
  }

  /** @param {Ranking} ranking */
  const createRankingLink = (ranking) =>
    Object.assign(createElement("button", "link", ranking.evaluation), {
      onclick: () => selectRanking(ranking),
    });

  createPaginatedTable("#rankings", [
    ["evaluation", createRankingLink],
    ["metric", (ranking) => ranking.metric],
    ["changes", (ranking) => formatCount(ranking.changes.length), "number"],
    ["old leader", (ranking) => ranking.oldLeaderId],
    ["current leader", (ranking) => ranking.currentLeaderId],
  ], "No ranking changed.", COMPACT_PAGE_ROW_COUNT)(rankings);
  if (rankings.length > 0) selectRanking(rankings[0]);
  getElement("#rank-changes", HTMLElement).hidden = rankings.length === 0;
}

function renderBlockedReasons() {
  const blocked = artifacts.filter((artifact) => !isPublishable(artifact));
  const rows = [...Map.groupBy(blocked, getDisplayedReason)]
    .map(([name, group]) => ({ ...reasonsByName.get(name), name, count: group.length }))
    .sort((a, b) => b.count - a.count);
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    ["scores", (row) => formatCount(row.count), "number"],
    ["status", (row) => row.status && createStatusLabel(row.status)],
    ["reason", (row) => row.name],
    ["explanation", (row) => row.explanation],
    ["remedy", (row) => row.remedy],
  ];
  createPaginatedTable("#blocked", columns, "Every score may be published.", PAGE_ROW_COUNT)(rows);
}

/** @param {Artifact} artifact */
const createReplacementCell = ({ replacement }) => replacement && createElement(
  "div", "",
  `${replacement.score} `, createStatusLabel(replacement.status),
  createElement("div", "note", replacement.id),
);

/** @param {Artifact} artifact */
const getSearchText = (artifact) => artifact.searchText ??= [
  artifact.id, artifact.evaluation, artifact.metric_version, artifact.metric, artifact.status,
  getDisplayedReason(artifact), formatLabels(artifact),
].join(" ").toLowerCase();

function renderScores() {
  const searchInput = getElement("#scores input", HTMLInputElement);
  const scopeSelect = getElement("#scores select", HTMLSelectElement);
  /** @type {(rows: Artifact[]) => void} */
  const setRows = createPaginatedTable("#scores", [
    ["id", (artifact) => artifact.id],
    ["evaluation", (artifact) => artifact.evaluation],
    ["version", (artifact) => artifact.metric_version],
    ["metric", (artifact) => artifact.metric],
    ["score", (artifact) => String(artifact.score), "number"],
    ["status", (artifact) => createStatusLabel(artifact.status)],
    ["reason", getDisplayedReason],
    ["replaced by", createReplacementCell],
    ["labels", formatLabels],
  ], "Nothing matches.", PAGE_ROW_COUNT);

  function applyFilters() {
    const terms = searchInput.value.toLowerCase().split(/\s+/).filter(Boolean);
    const scope = scopeSelect.value;
    setRows(artifacts.filter((artifact) =>
      (scope === "all" || isPublishable(artifact) === (scope === "publishable")) &&
      terms.every((term) => getSearchText(artifact).includes(term))));
  }
  searchInput.oninput = scopeSelect.onchange = applyFilters;
  applyFilters();
}

function renderReport() {
  const comparisons = buildComparisons();
  renderSummary();
  renderVersions();
  renderRankings(comparisons);
  renderBlockedReasons();
  renderScores();
  renderPlot(comparisons);
}

renderReport();
