// Says whether the panes play one episode under one score, and whose settings make it so.

const LONGEST_VALUE = 40;

const isBrief = (value) => value.length <= LONGEST_VALUE;
const setting = (key, value) => (isBrief(value) ? `${key}=${value}` : key);
const differing = (ours, theirs) => Object.keys(ours).filter((key) => ours[key] !== theirs[key]);

/** `unlike` is set if the scores do not compare. */
export function comparison({ panes, place, subjects }) {
  const shown = [...new Set(panes.map((pane) => pane.subject))];
  const borrowed = shown.map((subject) => borrowedSettings(subject, subjects[subject.kind], place));
  const { text, unlike } = shown.length > 1 ? contrast(...panes) : {};
  const sentences = unlike ? [text, ...borrowed] : [...borrowed, text];
  return { text: sentences.filter(Boolean).join(" "), unlike: Boolean(unlike) };
}

function borrowedSettings({ label, settings, ownSettings, changedByPlaces }, lender, place) {
  const keys = differing(settings, ownSettings).filter((key) => !changedByPlaces[place]?.includes(key));
  const taken = keys.map((key) => setting(key, settings[key]));
  return taken.length ? `${label} plays under the settings of ${lender.label}: ${taken.join(", ")}.` : "";
}

function contrast(left, right) {
  const [ours, theirs] = [left.subject, right.subject];
  if (ours.kind !== theirs.kind) return { text: "These are different worlds, so the scores do not compare.", unlike: true };
  const keys = differing(ours.settings, theirs.settings);
  const values = (key) => [ours, theirs].map(({ settings }) => settings[key] ?? "none");
  const kept = keys.map((key) => (values(key).every(isBrief) ? `${key} (${values(key).join(" and ")})` : key)).join(", ");
  const why = kept && `Each policy needs its own ${kept}.`;
  const [a, b] = left.episode && right.episode ? [left.episode, right.episode] : [ours.poster, theirs.poster];
  if (a.start !== b.start) return { text: `These are different episodes, so the scores do not compare. ${why}`, unlike: true };
  return { text: why && `${why} Both start alike, and the scores compare if that changes no rule.` };
}
