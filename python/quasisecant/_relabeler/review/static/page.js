// Checking rows one at a time. Users' text only ever reaches the page through textContent, and the
// lines of the download come ready-made, so nothing here escapes anything.

const element = (id) => document.getElementById(id);
const { key, classes, rows, csv } = JSON.parse(element("data").textContent);
const search = element("search");

const SKIPPED = -1;
const KEYS = 9;
const LONG_CELL = 30;
// A class that is a digit has that digit as its key.
const areDigits = classes.every((name) => /^\d(\.0)?$/.test(name));
const hasSearch = classes.length > KEYS && !areDigits;
// Among many codes such as 12, a digit starts a search. As a key, it would pick another class.
const areCodes =
  hasSearch && classes.filter((name) => /^\d/.test(name)).length > classes.length / 2;

// Each step is [row, class or SKIPPED], by their places in `rows` and `classes`. A row has at most
// one, so undoing is taking the last away.
let steps = restore();
// The classes on offer, and the one that Enter takes during a search.
let offered = [];
let active = 0;

function restore() {
  try {
    return JSON.parse(localStorage.getItem(key)) ?? [];
  } catch {
    return [];
  }
}

function update(newSteps) {
  steps = newSteps;
  try {
    localStorage.setItem(key, JSON.stringify(steps));
  } catch {
    element("unsaved").hidden = false;
  }
  search.value = "";
  show();
  // With the focus left on a button, Enter would press that button again.
  element("check").focus({ preventScroll: true });
  element("check").scrollIntoView();
}

function current() {
  const seen = new Set(steps.map(([row]) => row));
  return rows.findIndex((_, row) => !seen.has(row));
}

const answers = () => steps.filter(([, label]) => label !== SKIPPED);

function answer(label) {
  if (current() >= 0 && label !== undefined) update([...steps, [current(), label]]);
}

const keep = () => answer(rows[current()]?.given ?? undefined);
const skip = () => answer(SKIPPED);
const undo = () => update(steps.slice(0, -1));

function create(tag, text, ...children) {
  const node = document.createElement(tag);
  node.textContent = text;
  node.append(...children);
  return node;
}

// A long name then wraps between its words.
const breakable = (name) => name.split(/(?<=_)/).flatMap((word) => [word, create("wbr", "")]);

function show() {
  const row = rows[current()];
  const skipped = steps.length - answers().length;
  const changed = answers().filter(([place, label]) => label !== rows[place].given).length;
  element("count").textContent =
    `${answers().length} of ${rows.length} checked${skipped ? `, ${skipped} skipped` : ""}`;
  Object.assign(element("progress"), { max: rows.length, value: steps.length });
  element("outcome").textContent = `You checked ${answers().length} and changed ${changed}.`;
  element("last").textContent = steps.length ? describe(steps.at(-1)) : "";
  element("row").hidden = !row;
  element("done").hidden = Boolean(row);
  element("revisit").hidden = !skipped;
  element("skip").disabled = !row;
  element("undo").disabled = !steps.length;
  element("download").disabled = !answers().length;
  element("download").classList.toggle("primary", !row);
  for (const name of document.querySelectorAll(".name")) name.textContent = fileName();
  if (row) showRow(row);
}

function describe([row, label]) {
  return `Row ${rows[row].number}: ${label === SKIPPED ? "skipped" : classes[label]}`;
}

function showRow(row) {
  element("place").textContent = `Row ${row.number}`;
  const cells = row.cells.map(([name, text]) => {
    const value = Object.assign(create("dd", text || "–"), { dir: "auto" });
    const cell = create("div", "", create("dt", name), value);
    cell.classList.toggle("long", text.length > LONG_CELL || row.cells.length === 1);
    return cell;
  });
  element("content").replaceChildren(...cells);
  element("content").scrollTop = 0;
  element("keep").hidden = row.given === null;
  element("given").replaceChildren(...breakable(classes[row.given] ?? ""));
  element("prompt").textContent = row.given === null ? "Pick its class" : "Or pick the true class";
  offer(0);
}

function offer(newActive) {
  const query = search.value.trim();
  if (query) offered = matches(query);
  else offered = hasSearch ? rows[current()].likely : [...classes.keys()];
  active = (newActive + offered.length) % offered.length;
  const buttons = offered.map((label, place) => {
    const button = create("button", "", create("span", "", ...breakable(classes[label])));
    if (!(query || areCodes)) button.append(create("kbd", keyOf(place)));
    button.classList.toggle("active", Boolean(query) && place === active);
    button.addEventListener("click", () => answer(label));
    return button;
  });
  element("choices").replaceChildren(...(buttons.length ? buttons : ["No class matches."]));
}

const keyOf = (place) => (areDigits ? classes[place][0] : String(place + 1));

// Without letter case, accents and underscores, which nobody wants to type.
function plain(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();
}

const plainClasses = classes.map(plain);

// The classes that hold every word of the query: first those that start with it, then the shorter.
function matches(query) {
  const wanted = plain(query);
  const words = wanted.split(/\s+/);
  const rank = (label) => (plainClasses[label].startsWith(wanted) ? 0 : 1);
  return [...classes.keys()]
    .filter((label) => words.every((word) => plainClasses[label].includes(word)))
    .sort((a, b) => rank(a) - rank(b) || classes[a].length - classes[b].length)
    .slice(0, KEYS);
}

// Other answers get another name. Under a name that is taken, a browser would save the file with a
// number added, and the next step would read the older one.
function fileName() {
  const text = JSON.stringify([key, answers()]);
  const hash = [...text].reduce((sum, each) => (31 * sum + each.codePointAt(0)) % 16777213, 0);
  return `verified_${answers().length}_${hash.toString(16)}.csv`;
}

function download() {
  const chosen = new Map(answers());
  const lines = csv.rows.map(
    ([before, after], row) => `${before},${csv.classes[chosen.get(row)] ?? ""},${after}\n`,
  );
  const file = new Blob([`${csv.header}\n`, ...lines], { type: "text/csv;charset=utf-8" });
  const link = Object.assign(create("a", ""), { download: fileName() });
  link.href = URL.createObjectURL(file);
  link.click();
}

function searchAction(event) {
  if (event.key === "Escape") return () => update(steps);
  if (!search.value.trim()) return undefined;
  return {
    Enter: () => answer(offered[active]),
    ArrowDown: () => offer(active + 1),
    ArrowUp: () => offer(active - 1),
  }[event.key];
}

function pageAction(event) {
  if (event.key === "Enter") {
    if (event.target.closest("button, a")) return undefined;
    return current() < 0 && answers().length ? download : keep;
  }
  const place = areCodes ? -1 : offered.findIndex((_, each) => keyOf(each) === event.key);
  if (place >= 0) return () => answer(offered[place]);
  if (event.key === "/") return () => search.focus();
  // The character itself then lands in the field.
  if ((areCodes ? /^[\p{L}\d]$/u : /^\p{L}$/u).test(event.key)) search.focus();
  return { ArrowRight: skip, ArrowLeft: undo }[event.key];
}

function isRowInView() {
  return element("check").getBoundingClientRect().top < innerHeight / 2;
}

document.addEventListener("keydown", (event) => {
  if (!rows.length || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isSearching = event.target === search;
  const action = isSearching ? searchAction(event) : pageAction(event);
  if (!action) return;
  event.preventDefault();
  // No key answers for a row that is out of sight, and none runs on while it is held down.
  if (!(isSearching || isRowInView())) update(steps);
  else if (!event.repeat) action();
});

search.addEventListener("input", () => offer(0));
for (const [id, action] of Object.entries({ keep, skip, undo, download })) {
  element(id).addEventListener("click", action);
}
element("revisit").addEventListener("click", () => update(answers()));
// Another tab of this page has moved on.
addEventListener("storage", () => {
  steps = restore();
  show();
});

search.hidden = !hasSearch;
if (!rows.length) for (const id of ["start", "check"]) element(id).hidden = true;
show();
