// The case: its ID, its scan and its form change together, and a verdict goes by the case's ticket.

import { Pane } from "./pane.js";
import { ask, fetchScan } from "./requests.js";

// One element for the page's life, so that the view's settings last from case to case.
const root = Object.assign(document.createElement("div"), { id: "case" });
root.innerHTML = await (await ask("browser/case.html")).text();
const part = (id) => root.querySelector(`#${id}`);
const [answerForm, viewForm] = [part("answer"), part("view")];
const [answer, view] = [answerForm.elements, viewForm.elements];
const own = new Pane(part("own"), () => other.follow(own));
const other = new Pane(part("other"), () => own.follow(other));

let current, tell; // what case.py sent, and the way back
let busy = true; // from a save or a move until the next scan is on screen
let loading = false;
let nextSide = "mta_right";
let asked = null; // the move that the server has yet to answer
let typedAhead = null; // a note that was begun while busy, for the case that opens next

export function show({ data, parentElement, setTriggerValue }) {
  if (root.parentNode !== parentElement) parentElement.append(root);
  const before = current;
  [current, tell] = [data, setTriggerValue];
  part("facts").textContent = data.facts;
  part("withdraw").disabled = !data.own;
  for (const way of ["previous", "next"]) part(way).disabled = !data.moves[way];
  for (const element of root.querySelectorAll(".unblinded")) element.hidden = !data.map;
  if (data.ticket !== before?.ticket) return open(data, before);
  if (!loading && JSON.stringify(data.map) !== JSON.stringify(before.map)) addLayers();
  // The same case stays open if it was the last, or if the next one has left the list meanwhile.
  if (!asked || asked !== data.answered) return;
  asked = null;
  if (!loading) ready();
}

function wait() {
  if (answerForm.contains(document.activeElement)) document.activeElement.blur();
  answerForm.inert = busy = true;
}

function ready() {
  answerForm.inert = busy = false;
  if (!typedAhead || typedAhead.lost) return;
  answer.note.value += typedAhead.text;
  if (typedAhead.text) keepDraft();
  if (!typedAhead.ended) answer.note.focus();
  typedAhead = null;
}

async function open({ ticket, participant, reviewer, sitting }, before) {
  wait();
  [asked, loading] = [null, true];
  part("who").textContent = participant;
  part("subject").textContent = `${reviewer}'s verdict on ${participant}`;
  part("remark").textContent = "";
  if (part("said").className || sitting !== before?.sitting) say("");
  if (sitting !== before?.sitting || typedAhead?.lost) typedAhead = null;
  const draft = JSON.parse(sessionStorage.getItem(ticket));
  fill(draft ?? current.own ?? {});
  if (draft) keepDraft();
  part("measures").hidden = true;
  Object.assign(part("page"), { href: `case/${ticket}/page`, hidden: !current.measures });
  const showing = own.show(fetchScan(ticket), current.scans[""]);
  offerComparisons();
  const remark = await showing;
  if (ticket !== current.ticket) return;
  part("remark").textContent = remark;
  for (const element of root.querySelectorAll(".of-volumes")) element.hidden = !own.scan?.planes;
  other.follow(own);
  loading = false;
  if (!asked) ready();
  // The server does one thing at a time fastest, and the next scan matters most.
  await Promise.allSettled(current.ahead.map((next) => fetchScan(next)));
  if (ticket !== current.ticket) return;
  if (current.measures) part("curves").src = `case/${ticket}/curves`;
  addLayers();
}

async function addLayers() {
  if (!current.map) return; // the case is blinded
  if (view.outlines.checked) own.add("outlines", current.ticket);
  if (view.map.checked) await own.add("map", current.ticket, current.map);
  const colours = own.map?.colours.map(([r, g, b, alpha]) => `rgb(${r} ${g} ${b} / ${alpha / 255})`);
  if (colours) part("colours").style.backgroundImage = `linear-gradient(to right, ${colours})`;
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

function applyView() {
  const numbers = ["zoom", "window", "level", "opacity"].map((name) => [name, +view[name].value]);
  const switches = ["radiological", "crosshair", "map", "outlines"].map((name) => [name, view[name].checked]);
  const chosen = Object.fromEntries([...numbers, ...switches]);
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
  say(`Not saved yet: press Enter to save this on ${current.participant}.`, "draft");
}

function say(text, kind = "") {
  Object.assign(part("said"), { textContent: text, className: kind });
}

async function save(given, onward) {
  if (busy) return say("Not saved: wait until the scan is on screen.", "problem");
  if (!given.verdict) return say(`Choose a verdict on ${current.participant} first.`, "problem");
  const { ticket, participant, sitting } = current;
  wait();
  try {
    const reply = await ask(`case/${ticket}/verdict`, { method: "POST", body: JSON.stringify(given) });
    const message = await reply.text();
    if (sitting === current.sitting) say(message);
  } catch (error) {
    if (typedAhead) typedAhead.lost = true; // it is for the next person, so not for this form
    if (ticket === current.ticket) ready();
    return say(`Your verdict on ${participant} was not saved. ${error.message}`, "problem");
  }
  sessionStorage.removeItem(ticket);
  if (ticket !== current.ticket) return; // the reviewer has opened another meanwhile
  if (given.verdict === "withdrawn") fill({});
  goTo(onward);
}

function goTo(participant) {
  wait(); // keys meant for the next person must not land on this one
  asked = `${Date.now()} ${Math.random()}`;
  document.activeElement.blur();
  tell("moved", { to: participant, id: asked });
}

function move(way) {
  if (current.moves[way]) goTo(current.moves[way]);
}

function answering(change) {
  if (busy) return say("Not entered: wait until the scan is on screen.", "problem");
  change();
  keepDraft();
}

function grade(digit, target) {
  const side = target.matches("#answer select") ? target.name : nextSide;
  answer[side].value = digit;
  nextSide = side === "mta_right" ? "mta_left" : "mta_right";
}

function beginNote() {
  if (busy) typedAhead = { text: typedAhead?.text ?? "", ended: false };
  else answer.note.focus();
}

function typeAhead(event) {
  event.preventDefault();
  if (event.key.length === 1) typedAhead.text += event.key;
  else if (event.key === "Backspace") typedAhead.text = typedAhead.text.slice(0, -1);
  else if (["Escape", "Enter"].includes(event.key)) typedAhead.ended = true;
}

function nudge(name, by) {
  view[name].value = +view[name].value + by;
  applyView();
}

const KEYS = {
  d: () => answering(() => (answer.verdict.value = "diseased")),
  i: () => answering(() => (answer.verdict.value = "mci")),
  e: () => answering(() => (answer.verdict.value = "other_dementia")),
  h: () => answering(() => (answer.verdict.value = "healthy")),
  u: () => answering(() => (answer.verdict.value = "unsure")),
  o: () => answering(() => answer.other_disease.click()),
  ...Object.fromEntries([..."01234"].map((digit) => [digit, (target) => answering(() => grade(digit, target))])),
  n: beginNote,
  enter: () => answerForm.requestSubmit(),
  arrowleft: () => move("previous"),
  arrowright: () => move("next"),
  arrowup: () => own.step(1),
  arrowdown: () => own.step(-1),
  "+": () => nudge("zoom", 0.25),
  "=": () => nudge("zoom", 0.25),
  "-": () => nudge("zoom", -0.25),
  m: () => view.map.click(),
  l: () => view.outlines.click(),
  x: () => view.crosshair.click(),
  c: compareNext,
  f: () => view.radiological.click(),
};

function onKey(event) {
  const [key, target] = [event.key.toLowerCase(), event.target];
  if (!root.isConnected || event.ctrlKey || event.metaKey || event.altKey) return;
  if (typedAhead?.ended === false && !target.matches("input, textarea")) return typeAhead(event);
  if (key === "escape" && target.matches("textarea, input:not([role=combobox])")) return target.blur();
  if (target === answer.note) {
    if (key !== "enter" || event.shiftKey) return;
  } else if (target.matches(":is(input, textarea, [role=listbox] *):not(#case *)")) return;
  // Whoever has reached a control with Tab keeps that control's own keys.
  else if (target.matches("#case :is([type=range], select):focus-visible") && key.startsWith("arrow")) return;
  else if (target.matches(":is(a, button):focus-visible") && key === "enter") return;
  if (!KEYS[key]) return;
  event.preventDefault();
  event.stopPropagation();
  const grading = target.matches("#answer select:focus-visible") && /^\d$/.test(key); // Tab goes on from there
  if (!target.matches("textarea") && !grading) target.blur();
  if (!event.repeat || key !== "enter") KEYS[key](target);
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
viewForm.onreset = () => setTimeout(() => (applyView(), addLayers(), compare()));
view.other.onchange = compare;
part("curves").onload = ({ target }) => (part("measures").hidden = !target.src.includes(current.ticket));
view.map.onchange = view.outlines.onchange = addLayers;
applyView();
