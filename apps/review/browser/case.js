// The case: its ID, its scan and its form change together, and a verdict goes by the case's ticket.

import { Pane } from "./pane.js";
import { ask, fetchScan, webgl } from "./requests.js";

// One element for the page's life, since a viewer is slow to start.
const root = Object.assign(document.createElement("div"), { id: "case" });
root.innerHTML = await (await ask("browser/case.html")).text();
const part = (id) => root.querySelector(`#${id}`);
const [answerForm, viewForm] = [part("answer"), part("view")];
const [answer, view] = [answerForm.elements, viewForm.elements];
const [own, other] = [new Pane(part("own")), new Pane(part("other"))];

let current, tell; // what case.py sent, and the way back
let busy = true; // from a save or a move until the next scan is on screen
let nextSide = "mta_right";

export function show({ data, parentElement, setTriggerValue }) {
  if (root.parentNode !== parentElement) parentElement.append(root);
  const before = current;
  [current, tell] = [data, setTriggerValue];
  part("facts").textContent = data.facts;
  part("withdraw").disabled = !data.own;
  for (const way of ["previous", "next"]) part(way).disabled = !data.moves[way];
  for (const element of root.querySelectorAll(".map")) element.hidden = !data.map;
  if (data.ticket !== before?.ticket) open(data);
  else if (JSON.stringify(data.map) !== JSON.stringify(before.map)) showMap();
}

async function open({ ticket, participant, reviewer }) {
  busy = true;
  part("who").textContent = participant;
  part("subject").textContent = `${reviewer}'s verdict on ${participant}`;
  part("remark").textContent = "";
  if (part("said").className) say("");
  fill(JSON.parse(sessionStorage.getItem(ticket)) ?? current.own ?? {});
  part("measures").hidden = true;
  const showing = own.show(fetchScan(ticket), current.scans[""]);
  if (current.volumes && webgl) own.start().catch(() => {}); // while the server reads the scan
  offerComparisons();
  const remark = await showing;
  if (ticket !== current.ticket) return;
  part("remark").textContent = remark;
  busy = false;
  // The server does one thing at a time fastest, and the next scan matters most.
  const coming = current.ahead.map((next) => fetchScan(next));
  await Promise.allSettled([own.prepare(coming[0]), ...coming]);
  if (ticket !== current.ticket) return;
  if (current.curves) part("curves").src = `case/${ticket}/curves`;
  showMap();
}

async function showMap() {
  if (current.map && view.map.checked) await own.showMap(current.ticket, current.map);
}

function offerComparisons() {
  const chosen = view.other.value;
  const options = Object.entries(current.scans).map(([name, title]) => new Option(name ? title : "Nobody", name));
  view.other.replaceChildren(...options);
  view.other.value = chosen in current.scans ? chosen : "";
  compare();
}

async function compare() {
  const name = view.other.value;
  part("other").hidden = !name;
  part("other-remark").textContent = "";
  if (!name) return;
  const remark = await other.show(fetchScan(current.ticket, name), current.scans[name]);
  if (remark !== part("remark").textContent) part("other-remark").textContent = remark ?? "";
  other.follow(own);
}

function compareNext() {
  view.other.selectedIndex = (view.other.selectedIndex + 1) % view.other.length;
  compare();
}

function step(by) {
  own.step(by);
  if (part("other").dataset.shown === "still") other.step(by);
}

function applyView() {
  const numbers = ["zoom", "window", "level", "opacity"].map((name) => [name, +view[name].value]);
  const chosen = { ...Object.fromEntries(numbers), radiological: view.radiological.checked };
  if (!view.map.checked) chosen.opacity = 0;
  for (const pane of [own, other]) pane.apply(chosen);
}

function fill(given) {
  answerForm.reset();
  for (const name of ["verdict", "note", "mta_right", "mta_left"]) answer[name].value = given[name] ?? "";
  answer.other_disease.checked = given.other_disease;
  nextSide = "mta_right";
}

function filled() {
  const grade = (select) => (select.value ? +select.value : null);
  return {
    verdict: answer.verdict.value,
    note: answer.note.value,
    mta_right: grade(answer.mta_right),
    mta_left: grade(answer.mta_left),
    other_disease: answer.other_disease.checked,
  };
}

function keepDraft() {
  sessionStorage.setItem(current.ticket, JSON.stringify(filled()));
}

function say(text, problem = false) {
  Object.assign(part("said"), { textContent: text, className: problem ? "problem" : "" });
}

async function save(given, onward) {
  if (busy) return say("Not saved: wait until the scan is on screen.", true);
  if (!given.verdict) return say(`Choose a verdict on ${current.participant} first.`, true);
  const { ticket, participant } = current;
  busy = true;
  try {
    const reply = await ask(`case/${ticket}/verdict`, { method: "POST", body: JSON.stringify(given) });
    say(await reply.text());
  } catch (error) {
    busy = false;
    return say(`Your verdict on ${participant} was not saved. ${error.message}`, true);
  }
  sessionStorage.removeItem(ticket);
  if (ticket !== current.ticket) return; // the reviewer has opened another meanwhile
  if (given.verdict === "withdrawn") fill({});
  goTo(onward);
}

function goTo(participant) {
  // Keys meant for the next person must not land on this one.
  busy = Boolean(participant) && participant !== current.participant;
  document.activeElement.blur();
  tell("moved", { to: participant });
}

function move(way) {
  if (current.moves[way]) goTo(current.moves[way]);
}

function answering(change) {
  if (busy) return say("Not entered: wait until the scan is on screen.", true);
  change();
  keepDraft();
}

function grade(digit) {
  answer[nextSide].value = digit;
  nextSide = nextSide === "mta_right" ? "mta_left" : "mta_right";
}

function nudge(name, by) {
  view[name].value = +view[name].value + by;
  applyView();
}

const KEYS = {
  d: () => answering(() => (answer.verdict.value = "diseased")),
  h: () => answering(() => (answer.verdict.value = "healthy")),
  u: () => answering(() => (answer.verdict.value = "unsure")),
  o: () => answering(() => answer.other_disease.click()),
  ...Object.fromEntries([..."01234"].map((digit) => [digit, () => answering(() => grade(digit))])),
  n: () => answer.note.focus(),
  enter: () => answerForm.requestSubmit(),
  arrowleft: () => move("previous"),
  arrowright: () => move("next"),
  arrowup: () => step(1),
  arrowdown: () => step(-1),
  "+": () => nudge("zoom", 0.25),
  "=": () => nudge("zoom", 0.25),
  "-": () => nudge("zoom", -0.25),
  m: () => view.map.click(),
  c: compareNext,
  f: () => view.radiological.click(),
};

function onKey(event) {
  const [key, target] = [event.key.toLowerCase(), event.target];
  if (!root.isConnected || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target === answer.note) {
    if (key === "escape") target.blur();
    if (key !== "enter" || event.shiftKey) return;
  } else if (target.matches(":is(input, textarea, [role=listbox] *):not(#case *)")) return;
  // Whoever has reached a control with Tab keeps that control's own keys.
  else if (target.matches("#case :is([type=range], select):focus-visible") && key.startsWith("arrow")) return;
  else if (target.matches(":is(a, button):focus-visible") && key === "enter") return;
  if (!KEYS[key]) return;
  event.preventDefault();
  event.stopPropagation();
  if (!target.matches("textarea")) target.blur();
  if (!event.repeat || key !== "enter") KEYS[key]();
}

function onDrag(event) {
  if (event.buttons !== 2) return;
  view.window.value = +view.window.value + event.movementX;
  nudge("level", event.movementY);
}

window.addEventListener("keydown", onKey, true);
part("panes").onpointermove = onDrag;
part("panes").oncontextmenu = (event) => event.preventDefault();
answerForm.oninput = keepDraft;
answerForm.onsubmit = (event) => (event.preventDefault(), save(filled(), current.moves.saved));
answerForm.onclick = (event) => void (event.detail > 1 && event.target.type === "submit" && event.preventDefault());
part("withdraw").onclick = (event) => event.detail > 1 || save({ verdict: "withdrawn" }, current.participant);
for (const way of ["previous", "next"]) part(way).onclick = () => move(way);
viewForm.oninput = applyView;
viewForm.onreset = () => setTimeout(() => (applyView(), showMap(), compare()));
view.other.onchange = compare;
part("own").addEventListener("moved", () => other.follow(own));
part("other").addEventListener("moved", () => part("other").dataset.shown && own.follow(other));
part("curves").onload = ({ target }) => (part("measures").hidden = !target.src.includes(current.ticket));
view.map.onchange = showMap;
applyView();
